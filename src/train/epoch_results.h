#pragma once

#include "core/system.h"
#include "infer/evaluator.h"
#include "report/training_log.h"
#include "resolve/specs.h"
#include "train/ranking.h"

namespace trainer {

class Run;

/// What an epoch may know besides its validation scores.
struct EpochInsight {
  /// A probe's estimate from more samples.
  std::optional<Scores> cross_validated{};
  /// A blend's validation samples, as follow_choices() takes them.
  std::optional<Scored> cross_fitted{};
  /// A blend holds the probe, and so need not beat it on a few samples.
  bool replaces_probe = false;
};

/// Ends each epoch of a run: ranks its scores, saves its snapshot, and rewrites the result files.
class EpochResults {
 public:
  EpochResults(Run& run, bool shows_progress);

  const Ranking& ranking() const { return ranking_; }
  TrainingLog& log() { return log_; }

  /// Throws if the run has diverged, or if its metric is undefined on the validation samples.
  void check_health(const Scores& scores);
  /// Records the run's meters and these scores as the current epoch's, and moves the run to the
  /// next.
  void close_epoch(const ScoredSplit& model, const std::optional<ScoredSplit>& ema, double lr,
                   double eval_seconds, const EpochInsight& insight = {});
  /// Rewrites the result files. After very short epochs, close_epoch() leaves that out for a while.
  void write();
  void write_if_behind();
  /// Logs the best model's scores, and how far they can be trusted.
  void log_conclusion() const;

 private:
  void follow_validation_set();
  void examine_best(const Scored& scored);
  void estimate(const ScoredSplit& model, const std::optional<ScoredSplit>& ema,
                const EpochInsight& insight);

  Run& run_;
  const RunSpec& spec_;
  RunState& state_;
  const Group& group_;
  Ranking ranking_;
  TrainingLog log_;
  /// Each validation sample's fold, once it is needed.
  std::vector<int> folds_;
  Stopwatch since_results_;
  double results_seconds_ = 0;
  bool results_lag_ = false;
};

}  // namespace trainer
