#pragma once

#include <functional>
#include <optional>

#include "setup/specs.h"
#include "task/task.h"
#include "trainer/data/loader.h"
#include "trainer/setup/runtime.h"

namespace trainer {

struct Verdict {
  /// The same on all ranks.
  Evaluation evaluation;
  /// Only rank 0 has its targets.
  Scored scored;
};

/// Outputs that need no pass through a model. Only rank 0 has any.
struct KnownOutputs {
  /// The readable samples.
  std::vector<int64_t> samples;
  /// On the host, for these places in `samples`.
  std::function<at::Tensor(std::span<const int64_t> rows)> of;
};

/// Scores models on splits, which the ranks share out. All ranks must make the same calls.
struct Evaluator {
  enum class Use : uint8_t {
    /// After an epoch: chooses the thresholds, and spares what is costly unless it is the metric.
    kValidation,
    /// Once: takes the thresholds as they are, and gives all scores with their intervals.
    kTest,
  };

  /// Nothing if `should_stop` says so.
  std::optional<Verdict> operator()(Classifier& model, const Task& task, Loader& loader,
                                    Use use) const;
  /// On rank 0.
  void add_intervals(const Task& task, const Scored& scored, Scores& scores) const;

  const Runtime& runtime;
  const LoaderSpec& loading;
  EvalMetric metric;
  /// All ranks ask equally often.
  std::function<bool()> should_stop = [] { return false; };
  /// If set, it is told of a batch that cannot be loaded, so that should_stop can end all ranks.
  std::function<void(std::exception_ptr)> note_fault{};
  /// If set, it stands in for the model. It gives nothing if it is told to stop.
  std::function<std::optional<KnownOutputs>(Loader&)> recall{};
};

}  // namespace trainer
