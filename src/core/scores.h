#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.h"

// What a run measures. Snapshots store these under the names given here.

namespace trainer {

using NamedScores = std::vector<std::pair<std::string, double>>;

struct Scores {
  double top1 = 0;  ///< In percent; 0 for a task that has no such score
  double top5 = 0;  ///< With fewer than five classes, 100
  double loss = 0;
  int64_t samples = 0;
  int64_t unreadable = 0;
  /// The task's scores, in its order. Use all() and set().
  NamedScores named{};
  /// The 95% confidence intervals of the scores that have one, by name.
  std::map<std::string, std::array<double, 2>> intervals{};
  /// The readable samples that do not count, as they have a relative in training; and the scores
  /// with them.
  int64_t leaked = 0;
  std::map<std::string, double> with_leaked{};

  /// Every score but the loss; top1 and top5 if no score was set by name.
  NamedScores all() const;
  /// Looks a score up by name; NaN if it is absent, or undefined on these samples.
  double operator[](std::string_view name) const;
  void set(const std::string& name, double value);
};

template <class AnyJson>
void to_json(AnyJson& json, const Scores& scores) {
  for (const auto& [name, value] : scores.all()) json[name] = value;
  json.update(
      {{"loss", scores.loss}, {"samples", scores.samples}, {"unreadable", scores.unreadable}});
  if (!scores.intervals.empty()) json["intervals"] = scores.intervals;
  if (scores.leaked > 0)
    json.update({{"leaked", scores.leaked}, {"with_leaked", scores.with_leaked}});
}

template <class AnyJson>
void from_json(const AnyJson& json, Scores& scores) {
  scores = {.samples = json.at("samples"), .unreadable = json.at("unreadable")};
  for (const auto& [name, value] : json.items()) {
    if (name == "intervals") value.get_to(scores.intervals);
    if (name == "leaked") value.get_to(scores.leaked);
    if (name == "with_leaked") value.get_to(scores.with_leaked);
    if (value.is_number() && name != "samples" && name != "unreadable" && name != "leaked")
      scores.set(name, value);
  }
}

struct Evaluation {
  Scores scores;
  /// Per class: the counts of true samples, of predictions, and of correct predictions.
  std::vector<int64_t> actual;
  std::vector<int64_t> predicted;
  std::vector<int64_t> correct;
  /// Further scores of each class or target, by name.
  std::map<std::string, std::vector<double>> by_class{};
  /// Each class's decision threshold on the probability; empty if the task uses none.
  std::vector<double> thresholds{};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Evaluation, scores, actual, predicted, correct,
                                                by_class, thresholds)

/// A model's predicted class for one sample.
struct Guess {
  /// The class index; negative if the sample is unreadable.
  int64_t label = -1;
  double probability = 0;
};

/// Running totals of an epoch's training, over all ranks.
struct Meters {
  int64_t updates = 0;
  /// The updates that were not finite, which the sums leave out.
  int64_t skipped = 0;
  int64_t images = 0;
  double loss_sum = 0;
  double grad_norm_sum = 0;
  double seconds = 0;
  double data_wait_seconds = 0;
  /// Sums of the task's training scores, and how many updates were scored: mixed ones are not.
  std::map<std::string, double> score_sums{};
  int64_t scored = 0;

  double mean_loss() const { return loss_sum / static_cast<double>(updates - skipped); }
  double mean_grad_norm() const { return grad_norm_sum / static_cast<double>(updates - skipped); }
  double images_per_second() const { return static_cast<double>(images) / seconds; }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Meters, updates, skipped, images, loss_sum,
                                                grad_norm_sum, seconds, data_wait_seconds,
                                                score_sums, scored)

struct EpochRecord {
  int epoch = 0;
  double lr = 0;
  Meters train;
  Scores eval;
  /// The scores of the EMA weights; they count no samples if the run keeps no EMA.
  Scores ema;
  double eval_seconds = 0;
  /// eval_metric of the model or of its average, whichever is better; NaN if neither is finite.
  double metric = 0;
  bool ema_is_better = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EpochRecord, epoch, lr, train, eval, ema, eval_seconds, metric,
                                   ema_is_better)

struct BestModel {
  /// The best epoch; negative until there is one.
  int epoch = -1;
  bool ema = false;
  Evaluation evaluation;
  /// What to expect on fresh pictures, from samples that chose nothing; and how that was found,
  /// which is empty if it is not known.
  Scores estimate{};
  std::string estimated_by{};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BestModel, epoch, ema, evaluation, estimate,
                                                estimated_by)

/// The model that the validation split would have chosen without one of its folds.
struct FoldChoice {
  /// That model's metric and loss on the other folds.
  double metric = NAN;
  double loss = NAN;
  /// Its results on the fold, with the other folds' thresholds.
  Evaluation chosen{};
  /// The scores on the fold of the model that all folds chose.
  Scores best{};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FoldChoice, metric, loss, chosen, best)

/// What the loop and the reports know of a score, whichever task it is of.
struct ScoreKind {
  std::string_view name;
  std::string_view title;
  bool percent = false;
  bool lower_is_better = false;
  /// Whether the score is in each line of the log, and among the first columns of summary.csv.
  bool headline = false;

  /// Formats a value of this score, as in "91.20%" or "0.2510".
  std::string format(double value) const;
};

/// A score that is not listed is a plain number, of which more is better.
ScoreKind kind_of_score(std::string_view name);

}  // namespace trainer
