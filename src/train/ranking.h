#pragma once

#include <optional>

#include "checkpoint/run_state.h"
#include "trainer/config/choices.h"

namespace trainer {

/// Compares epochs by eval_metric. A model whose loss is not finite never wins.
struct Ranking {
  EvalMetric metric = EvalMetric::kTop1;
  /// How many of the best epochs keep their snapshot.
  int kept = 1;

  /// Adds a finished epoch to the history, the kept epochs and, if it is the best, to `best`.
  void record(RunState& state, EpochRecord record, const Evaluation& model,
              const std::optional<Evaluation>& ema) const;

  /// How many epochs have finished since the best score.
  int epochs_since_best(const RunState& state) const;
  /// How many other epochs scored within the best one's 95% interval.
  int64_t rivals_of_best(const RunState& state) const;
};

/// Each epoch's metric by its number, with gaps for the epochs that never ran, or that were scored
/// on an earlier validation set.
std::vector<std::optional<double>> metrics_by_epoch(const RunState& state);

}  // namespace trainer
