#include "task/statistics.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.h"
#include "core/scores.h"
#include "task/task.h"

namespace trainer {
namespace {

constexpr double kDeviationsFor95 = 1.959963984540054;
// Large splits get fewer resamples, and have narrow intervals anyway.
constexpr int64_t kValuesToResample = 20'000'000;
constexpr int64_t kMinResamples = 20;
constexpr int64_t kMaxResamples = 500;

}  // namespace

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

std::array<double, 2> wilson_interval(double share, int64_t samples) {
  const double p = share / 100;
  const double pull = kDeviationsFor95 * kDeviationsFor95 / static_cast<double>(samples);
  const double centre = p + pull / 2;
  const double reach = std::sqrt(pull * (p * (1 - p) + pull / 4));
  return {std::max(100 * (centre - reach) / (1 + pull), 0.0),
          std::min(100 * (centre + reach) / (1 + pull), 100.0)};
}

std::vector<size_t> largest(std::span<const double> values, size_t count) {
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t i) { return std::isnan(values[i]); });
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return values[i]; });
  order.resize(std::min(count, order.size()));
  return order;
}

std::array<double, 2> Task::interval(std::string_view name, double value,
                                     const Scored& scored) const {
  const int64_t count = std::ssize(scored.samples);
  const int64_t resamples =
      std::clamp(kValuesToResample / scored.digests.numel(), kMinResamples, kMaxResamples);
  Scored resampled = scored;
  std::vector<double> found;
  for (int64_t i = 0; i < resamples; ++i) {
    Rng rng(i, Purpose::kBootstrap);
    for (int64_t& sample : resampled.samples) sample = scored.samples[rng.below(count)];
    found.push_back(score(name, resampled));
  }
  const double mean = mean_of_defined(found);
  for (double& other : found) other = (other - mean) * (other - mean);
  const double reach = kDeviationsFor95 * std::sqrt(mean_of_defined(found));

  const ScoreKind kind = kind_of_score(name);
  // Resampling finds no doubt in a perfect score, however few the samples.
  if (kind.percent && reach < 1e-9) return wilson_interval(value, count);
  const double least = kind.percent || kind.lower_is_better ? 0 : -HUGE_VAL;
  const double most = kind.percent ? 100 : (name == "r2" ? 1 : HUGE_VAL);
  return {std::max(value - reach, least), std::min(value + reach, most)};
}

}  // namespace trainer
