#pragma once

#include <functional>
#include <optional>

#include "infer/calibration.h"
#include "loader/loader.h"
#include "loader/spec.h"
#include "runtime/runtime.h"
#include "task/task.h"

namespace trainer {

struct ScoredSplit {
  /// The evaluation is identical on all ranks.
  Evaluation evaluation;
  /// The per-sample results. Only rank 0 has the targets.
  Scored scored;
};

/// Outputs that need no pass through a model. Only rank 0 has any.
struct KnownOutputs {
  /// The readable samples.
  std::vector<int64_t> samples;
  /// Returns the outputs, on the host, for these positions in `samples`.
  std::function<at::Tensor(std::span<const int64_t> rows)> of;
};

/// Scores models on splits, which the ranks share out. All ranks must make the same calls.
struct Evaluator {
  enum class Use : uint8_t {
    /// Runs after an epoch: chooses thresholds, and skips costly scores other than the metric.
    kValidation,
    /// Runs once: keeps the thresholds, and gives all scores with confidence intervals.
    kTest,
  };

  /// Scores the model on the loader's split. Returns nothing if `should_stop` interrupts it.
  std::optional<ScoredSplit> operator()(Classifier& model, const Task& task, Loader& loader,
                                        Use use) const;
  /// Adds 95% confidence intervals to `scores`. Call it on rank 0, which has the targets.
  void add_intervals(const Task& task, const Scored& scored, Scores& scores) const;

  const Runtime& runtime;
  const LoaderSpec& loading;
  EvalMetric metric;
  /// Polled between batches. All ranks call it equally often, so it may be a collective.
  std::function<bool()> should_stop = [] { return false; };
  /// If set, it is told of a batch that cannot be loaded, so that should_stop can end all ranks.
  std::function<void(std::exception_ptr)> note_fault{};
  /// If set, it supplies the outputs instead of the model, or nothing if it is told to stop.
  std::function<std::optional<KnownOutputs>(Loader&)> cached_outputs{};
  /// If set, validation takes these thresholds and chooses none.
  std::vector<double> thresholds{};
  /// A test also scores the confidence and the flags that this gives.
  Calibration calibration{};
  /// If set, it gets each batch's samples and their [views, N, K] outputs. All ranks call it
  /// equally often, even without samples.
  std::function<void(std::span<const int64_t>, const at::Tensor&)> note_views{};
};

/// Computes all of the task's scores, without intervals.
Evaluation judge(const Task& task, const Scored& scored);

}  // namespace trainer
