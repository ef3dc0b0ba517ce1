#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace trainer {

/// The samples of one batch, and their place in the run, which keys their randomness.
struct BatchPlan {
  std::vector<int64_t> indices;
  int epoch = 0;
  /// The first sample's position in the epoch's global order; the others follow it.
  int64_t position = 0;
};

/// Yields plans until it returns nothing.
using Plans = std::function<std::optional<BatchPlan>()>;

/// How the samples of one update are divided among ranks and accumulation steps.
struct BatchLayout {
  int64_t batch_size = 1;
  int rank = 0;
  int ranks = 1;
  int accumulation = 1;

  int64_t global_batch() const { return batch_size * ranks * accumulation; }
  /// The updates from `position` to the end of an epoch. A last partial one is dropped.
  int64_t updates_left(int64_t samples, int64_t position) const;
};

/// Ways to fill an epoch other than with each sample once. It keeps its length.
struct Sampling {
  /// Each drawn sample comes this often in a row.
  int repeats = 1;
  /// If not empty, the samples of each class that has any; the classes are drawn equally often.
  std::vector<std::vector<int64_t>> classes{};
};

/// This rank's batches of a shuffled epoch, from `position` on. The order depends on the seed and
/// the epoch alone, so resuming replays nothing.
Plans training_plans(int64_t samples, const BatchLayout& layout, int64_t seed, int epoch,
                     int64_t position, const Sampling& sampling = {});

/// One epoch that goes round the shuffled samples until `limit` are done, for trials and timing.
Plans endless_plans(int64_t samples, int64_t batch_size, int64_t seed, int64_t limit = INT64_MAX);

/// All samples in order, each on exactly one rank. Every rank gets as many plans, some perhaps
/// empty, and the batches are those that a single process would form.
Plans evaluation_plans(int64_t samples, const BatchLayout& layout);

}  // namespace trainer
