#pragma once

#include <cstdint>
#include <vector>

#include "trainer/core/json.h"

// What a run measures. Snapshots store these under the names given here.

namespace trainer {

struct Scores {
  double top1 = 0;  ///< In percent
  double top5 = 0;  ///< With fewer than five classes, 100
  double loss = 0;
  int64_t samples = 0;
  int64_t unreadable = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scores, top1, top5, loss, samples, unreadable)

struct Evaluation {
  Scores scores;
  /// For each class: its samples, the samples taken for it, and those that are both.
  std::vector<int64_t> actual;
  std::vector<int64_t> predicted;
  std::vector<int64_t> correct;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Evaluation, scores, actual, predicted, correct)

/// What a model takes one sample for.
struct Guess {
  /// Negative if the sample is unreadable.
  int64_t label = -1;
  double probability = 0;
};

/// Running totals of an epoch's training, over all ranks.
struct Meters {
  int64_t updates = 0;
  /// The non-finite ones among them, which the sums leave out.
  int64_t skipped = 0;
  int64_t images = 0;
  double loss_sum = 0;
  double grad_norm_sum = 0;
  double seconds = 0;
  double data_wait_seconds = 0;

  double mean_loss() const { return loss_sum / static_cast<double>(updates - skipped); }
  double mean_grad_norm() const { return grad_norm_sum / static_cast<double>(updates - skipped); }
  double images_per_second() const { return static_cast<double>(images) / seconds; }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Meters, updates, skipped, images, loss_sum, grad_norm_sum,
                                   seconds, data_wait_seconds)

struct EpochRecord {
  int epoch = 0;
  double lr = 0;
  Meters train;
  Scores eval;
  /// No samples if the run keeps no average.
  Scores ema;
  double eval_seconds = 0;
  /// eval_metric of the model or of its average, whichever is better; NaN if neither is finite.
  double metric = 0;
  bool ema_is_better = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EpochRecord, epoch, lr, train, eval, ema, eval_seconds, metric,
                                   ema_is_better)

struct BestModel {
  /// Negative while there is none.
  int epoch = -1;
  bool ema = false;
  Evaluation evaluation;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BestModel, epoch, ema, evaluation)

}  // namespace trainer
