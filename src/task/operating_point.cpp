#include "task/operating_point.h"

#include "task/intervals.h"
#include "task/statistics.h"

namespace trainer {
namespace {

// The chance that a promise is broken.
constexpr double kRisk = 0.05;

// The most misses among `count` that a model which misses `rate` would show with a chance of at
// most kRisk; -1 if even none is likelier than that.
int64_t tolerable_misses(int64_t count, double rate) {
  if (rate == 0) return -1;
  const auto all = static_cast<double>(count);
  double log_chance = all * std::log1p(-rate);
  double chance_of_fewer = 0;
  int64_t misses = 0;
  for (; misses < count && (chance_of_fewer += std::exp(log_chance)) <= kRisk; ++misses)
    log_chance += std::log((all - static_cast<double>(misses)) / static_cast<double>(misses + 1) *
                           rate / (1 - rate));
  return misses - 1;
}

// The samples of each kind, from the least suspicious on.
struct SortedOutputs {
  SortedOutputs(const OperatingPoint& point, const LabelledOutputs& outputs) {
    for (const at::Tensor& rows : outputs.logits.split(1024)) {
      const at::Tensor some = point.log_odds(rows).nan_to_num().contiguous();
      odds.insert(odds.end(), some.const_data_ptr<double>(),
                  some.const_data_ptr<double>() + some.numel());
    }
    const auto labels = outputs.labels.accessor<int64_t, 1>();
    for (int64_t i = 0; i < std::ssize(odds); ++i)
      (labels[i] == point.normal_class ? normal : abnormal).push_back(i);
    for (std::vector<int64_t>* kind : {&normal, &abnormal})
      std::ranges::sort(*kind, {}, [&](int64_t i) { return odds[i]; });
  }

  void add_rates(double threshold, std::span<const int32_t> groups, Scores& scores) const {
    for (const bool is_miss : {true, false}) {
      if ((is_miss ? abnormal : normal).empty()) continue;
      const char* name = is_miss ? "miss_rate" : "false_alarm_rate";
      const Share wrong = share_of(is_miss ? abnormal : normal, groups,
                                   [&](int64_t i) { return (odds[i] < threshold) == is_miss; });
      scores.set(name, wrong.value);
      scores.intervals[name] = wrong.interval;
    }
  }

  // [misses, false alarms] in percent, as the threshold rises until half are missed.
  Json trade_off() const {
    constexpr size_t kMaxPoints = 200;
    Json points = Json::array();
    for (size_t missed = 0; !normal.empty() && 2 * missed < abnormal.size();
         missed += abnormal.size() / kMaxPoints / 2 + 1) {
      const auto flagged =
          normal.end() - std::ranges::lower_bound(normal, odds[abnormal[missed]], {},
                                                  [&](int64_t i) { return odds[i]; });
      points.push_back({percent(static_cast<int64_t>(missed), std::ssize(abnormal)),
                        percent(flagged, std::ssize(normal))});
    }
    return points;
  }

  std::vector<double> odds;
  std::vector<int64_t> normal;
  std::vector<int64_t> abnormal;
};

}  // namespace

at::Tensor OperatingPoint::log_odds(const at::Tensor& logits) const {
  const at::Tensor others = logits.to(at::kDouble, /*non_blocking=*/false, /*copy=*/true);
  others.select(1, normal_class).fill_(-INFINITY);
  return others.logsumexp(1) - logits.select(1, normal_class);
}

Json choose_threshold(OperatingPoint& point, const LabelledOutputs& held_out) {
  const SortedOutputs sorted(point, held_out);
  const std::vector<int64_t>& abnormal = sorted.abnormal;
  // Groups cost as much as the samples that are about to be missed cluster in them.
  const auto is_at_risk = [&](int64_t i) {
    return sorted.odds[i] <= sorted.odds[abnormal[static_cast<size_t>(
                                 point.max_miss_rate * static_cast<double>(abnormal.size()))]];
  };
  const double count = std::floor(share_of(abnormal, held_out.groups, is_at_risk).count + 1e-9);
  const int64_t misses = tolerable_misses(static_cast<int64_t>(count), point.max_miss_rate);
  Json result{{"max_miss_rate", point.max_miss_rate},
              {"promised", misses >= 0},
              {"abnormal_samples", abnormal.size()},
              {"independent_abnormal_samples", static_cast<int64_t>(count)},
              {"normal_samples", sorted.normal.size()}};
  if (point.max_miss_rate > 0) {
    result["needed_abnormal_samples"] =
        static_cast<int64_t>(std::ceil(std::log(kRisk) / std::log1p(-point.max_miss_rate)));
    // A model's outputs differ in their last digits with the batch.
    constexpr double kMargin = 1e-3;
    const double passed =
        static_cast<double>(std::max<int64_t>(misses, 0) * std::ssize(abnormal)) / count;
    if (count > 0) point.threshold = sorted.odds[abnormal[static_cast<size_t>(passed)]] - kMargin;
  }
  result["threshold"] = point.threshold;
  Scores rates;
  sorted.add_rates(point.threshold, held_out.groups, rates);
  for (const auto& [name, value] : rates.named) result[name] = value;
  result["intervals"] = rates.intervals;
  result["trade_off"] = sorted.trade_off();
  return result;
}

void add_error_rates(const OperatingPoint& point, const LabelledOutputs& outputs, Scores& scores) {
  SortedOutputs(point, outputs).add_rates(point.threshold, outputs.groups, scores);
}

}  // namespace trainer
