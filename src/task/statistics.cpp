#include "task/statistics.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace trainer {
// Only the positives are sorted, since they are usually few.
ScoreCurve::ScoreCurve(std::vector<double> positives, std::span<const double> negatives)
    : negatives_(std::ssize(negatives)) {
  const auto is_nan = [](double score) { return std::isnan(score); };
  if (std::ranges::any_of(positives, is_nan) || std::ranges::any_of(negatives, is_nan)) return;
  std::ranges::sort(positives, std::greater{});
  for (size_t i = 0; i < positives.size(); ++i) {
    const bool is_last = i + 1 == positives.size();
    if (!is_last && positives[i + 1] == positives[i]) continue;
    steps_.push_back({.score = positives[i],
                      .positives = static_cast<int64_t>(i) + 1,
                      .next_lower = is_last ? -HUGE_VAL : positives[i + 1]});
  }
  for (const double score : negatives) {
    const auto step = std::ranges::lower_bound(steps_, score, std::greater{}, &Step::score);
    if (step != steps_.begin()) step[-1].next_lower = std::max(step[-1].next_lower, score);
    if (step == steps_.end()) continue;
    ++step->negatives;
    if (step->score == score) ++step->tied_negatives;
  }
  for (size_t i = 1; i < steps_.size(); ++i) steps_[i].negatives += steps_[i - 1].negatives;
}

double ScoreCurve::average_precision() const {
  double sum = 0;
  for (int64_t before = 0; const Step& step : steps_) {
    sum += static_cast<double>(step.positives - std::exchange(before, step.positives)) *
           percent(step.positives, step.positives + step.negatives);
  }
  return sum / static_cast<double>(positives());
}

double ScoreCurve::auroc() const {
  int64_t half_wins = 0;
  for (int64_t before = 0; const Step& step : steps_) {
    half_wins += (step.positives - std::exchange(before, step.positives)) *
                 (2 * (negatives_ - step.negatives) + step.tied_negatives);
  }
  return percent(half_wins, 2 * positives() * negatives_);
}

double ScoreCurve::best_threshold() const {
  if (steps_.empty()) return NAN;
  const Step& best = *std::ranges::max_element(steps_, {}, [&](const Step& step) {
    return f1_score(positives(), step.positives + step.negatives, step.positives);
  });
  return std::isfinite(best.next_lower) ? std::midpoint(best.score, best.next_lower)
                                        : best.score - 1;
}

std::vector<double> for_each_class(int64_t classes, const std::function<double(int64_t)>& score) {
  std::vector<double> scores(classes);
  at::parallel_for(0, classes, 1, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) scores[i] = score(i);
  });
  return scores;
}

double mean_of_defined(std::span<const double> values) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  return sum / count;
}

double percent(int64_t part, int64_t whole) {
  return 100 * static_cast<double>(part) / static_cast<double>(whole);
}

double f1_score(int64_t actual, int64_t predicted, int64_t correct) {
  return percent(2 * correct, actual + predicted);
}

std::vector<double> class_scores_from(std::string_view name, const Evaluation& counts) {
  std::vector<double> scores;
  for (size_t i = 0;
       i < counts.actual.size() && (name == "macro_f1" || name == "balanced_accuracy"); ++i) {
    scores.push_back(name == "macro_f1"
                         ? f1_score(counts.actual[i], counts.predicted[i], counts.correct[i])
                         : percent(counts.correct[i], counts.actual[i]));
  }
  return scores;
}

double score_from(std::string_view name, const Evaluation& counts) {
  if (name != "micro_f1") return mean_of_defined(class_scores_from(name, counts));
  const auto total = [](const auto& all) { return std::reduce(all.begin(), all.end()); };
  return f1_score(total(counts.actual), total(counts.predicted), total(counts.correct));
}

std::vector<size_t> largest(std::span<const double> values, size_t count) {
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t i) { return std::isnan(values[i]); });
  const auto end = order.begin() + static_cast<ptrdiff_t>(std::min(count, order.size()));
  std::ranges::partial_sort(order, end, {}, [&](size_t i) { return std::pair{-values[i], i}; });
  order.erase(end, order.end());
  return order;
}

}  // namespace trainer
