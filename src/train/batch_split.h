#pragma once

#include "loader/loader.h"
#include "resolve/specs.h"
#include "train/learner.h"

namespace trainer {

/// Returns the configured layout. Throws InputError if an update takes more samples than exist.
BatchLayout checked_layout(const SolverSpec& solver, const Group& group, int64_t samples);

/// How an update is divided into batches. When a batch does not fit on a GPU, the batches shrink
/// and more of them are accumulated, so that the update keeps its size.
class BatchSplit {
 public:
  static constexpr const char* kFile = "batch_split.json";

  BatchSplit(const Specs& specs, const Runtime& runtime, const BatchLayout& configured);

  const BatchLayout& layout() const { return layout_; }

  /// Takes the split that an earlier launch stored, if the model, the GPU and the batch keys are
  /// still the same. All ranks must call it.
  void follow_stored(Learner& learner);
  /// Rehearses batches, and shrinks them until one fits on every rank. All ranks must call it.
  void shrink_to_fit(Learner& learner, Loader& loader, int epoch);
  /// Takes the next smaller batch after this failure. Where a run cannot go on by itself, as on a
  /// CPU or in the midst of several ranks' update, it throws advice_after().
  void shrink_after(const BatchTooLarge& failure, Learner& learner);
  /// Returns an error that names the config keys that would save memory.
  Error advice_after(const BatchTooLarge& failure) const;
  /// Saves the split if it is new, and returns whether it was. Call it after a successful update.
  bool store_if_new();

 private:
  std::optional<BatchLayout> smaller() const;
  void shrink(Learner& learner, std::string_view cause);
  std::string cache_key() const;

  const Specs& specs_;
  const Runtime& runtime_;
  BatchLayout layout_;
  bool is_new_ = false;
};

}  // namespace trainer
