#include "task/reliability.h"

#include <algorithm>
#include <cmath>

#include "task/statistics.h"

namespace trainer {
namespace {

Json reliability_of(const std::vector<Outcome>& outcomes) {
  struct Bin {
    double confidence = 0;
    int64_t right = 0;
    int64_t count = 0;
  };
  constexpr int kBins = 10;
  std::array<Bin, kBins> bins{};
  for (const auto& [confidence, right] : outcomes) {
    Bin& bin =
        bins.at(std::clamp(static_cast<int>(std::ceil(confidence * kBins)) - 1, 0, kBins - 1));
    bin = {bin.confidence + confidence, bin.right + (right ? 1 : 0), bin.count + 1};
  }
  Json points = Json::array();
  for (const auto& [confidence, right, count] : bins) {
    if (count > 0)
      points.push_back(
          {100 * confidence / static_cast<double>(count), percent(right, count), count});
  }
  return points;
}

// No threshold separates equal confidences, so the curve has no point between them.
Json coverage_of(const std::vector<Outcome>& surest_first) {
  constexpr int64_t kPoints = 50;
  const int64_t total = std::ssize(surest_first);
  Json points = Json::array();
  int64_t right = 0;
  for (int64_t kept = 1, shown = 0; kept <= total; ++kept) {
    const Outcome& last = surest_first[kept - 1];
    right += last.right ? 1 : 0;
    if (kept < total && (surest_first[kept].confidence == last.confidence ||
                         kept * kPoints / total == shown * kPoints / total))
      continue;
    shown = kept;
    points.push_back({percent(kept, total), percent(right, kept), 100 * last.confidence});
  }
  return points;
}

}  // namespace

double calibration_error(const std::vector<Outcome>& outcomes) {
  constexpr int kBins = 15;
  std::array<double, kBins> gaps{};
  for (const auto& [confidence, right] : outcomes) {
    if (std::isnan(confidence)) return NAN;
    gaps.at(std::clamp(static_cast<int>(std::ceil(confidence * kBins)) - 1, 0, kBins - 1)) +=
        (right ? 1 : 0) - confidence;
  }
  double total = 0;
  for (const double gap : gaps) total += std::abs(gap);
  return 100 * total / static_cast<double>(outcomes.size());
}

Json review_confidence(std::vector<Outcome> outcomes) {
  std::ranges::sort(outcomes, std::greater{}, &Outcome::confidence);
  return {{"reliability", reliability_of(outcomes)}, {"coverage", coverage_of(outcomes)}};
}

}  // namespace trainer
