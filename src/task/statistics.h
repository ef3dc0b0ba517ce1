#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/scores.h"

// The arithmetic that the tasks' scores share. Shares are in percent.
namespace trainer {

/// How one class's scores order its positives among its negatives. Equal scores are one step.
class ScoreCurve {
 public:
  /// If any score is NaN, all the metrics are NaN.
  ScoreCurve(std::vector<double> positives, std::span<const double> negatives);

  /// Both metrics are NaN without positives, and AUROC also without negatives.
  double average_precision() const;
  double auroc() const;
  /// The score above which F1 is best, halfway between two that occur. NaN without positives.
  double best_threshold() const;
  int64_t positives() const { return steps_.empty() ? 0 : steps_.back().positives; }

 private:
  // One for each distinct score of a positive, from the highest down.
  struct Step {
    double score;
    /// The positives and negatives with at least this score.
    int64_t positives = 0;
    int64_t negatives = 0;
    int64_t tied_negatives = 0;
    double next_lower;
  };

  std::vector<Step> steps_;
  int64_t negatives_;
};

/// Computes `score` for each class in parallel.
std::vector<double> for_each_class(int64_t classes, const std::function<double(int64_t)>& score);

/// Averages the values that are not NaN.
double mean_of_defined(std::span<const double> values);

double percent(int64_t part, int64_t whole);
/// F1 is NaN for a class that neither occurs nor was predicted.
double f1_score(int64_t actual, int64_t predicted, int64_t correct);

/// Each class's part in macro_f1 or balanced_accuracy; empty for any other score.
std::vector<double> class_scores_from(std::string_view name, const Evaluation& counts);
/// One of those or micro_f1; NaN for a score that does not follow from the counts.
double score_from(std::string_view name, const Evaluation& counts);

/// The indices of the `count` largest values, largest first.
std::vector<size_t> largest(std::span<const double> values, size_t count);

}  // namespace trainer
