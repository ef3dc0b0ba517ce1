#include "task/intervals.h"

#include <map>

#include "core/random.h"
#include "task/statistics.h"

namespace trainer {
namespace {

constexpr double kZ = 1.959963984540054;
// Large splits get fewer resamples, and have narrow intervals anyway.
constexpr int64_t kValuesToResample = 20'000'000;
constexpr int64_t kMinResamples = 20;
constexpr int64_t kMaxResamples = 500;

std::array<double, 2> wilson_interval(double share, double samples) {
  const double p = share / 100;
  const double pull = kZ * kZ / samples;
  const double centre = p + pull / 2;
  const double reach = std::sqrt(pull * (p * (1 - p) + pull / 4));
  return {std::max(100 * (centre - reach) / (1 + pull), 0.0),
          std::min(100 * (centre + reach) / (1 + pull), 100.0)};
}

std::vector<std::vector<int64_t>> members_of_groups(std::span<const int64_t> samples,
                                                    std::span<const int32_t> groups) {
  std::map<int64_t, size_t> places;
  std::vector<std::vector<int64_t>> members;
  for (const int64_t sample : samples) {
    const auto [place, is_new] =
        places.try_emplace(groups.empty() ? sample : groups[sample], members.size());
    (is_new ? members.emplace_back() : members[place->second]).push_back(sample);
  }
  return members;
}

// A spread that few groups show is itself unsure: Bessel's correction, and Student's t over z.
double widening_for(size_t groups) {
  const double freedom = std::max(static_cast<double>(groups) - 1, 1.0);
  const double t_over_z = 1 + (kZ * kZ + 1) / (4 * freedom) +
                          (5 * std::pow(kZ, 4) + 16 * kZ * kZ + 3) / (96 * freedom * freedom);
  return std::sqrt(1 + 1 / freedom) * t_over_z;
}

// How far the interval reaches each way, from resampling whole groups.
double bootstrap_reach(const Scored& scored, const std::function<double(const Scored&)>& score) {
  const std::vector<std::vector<int64_t>> members =
      members_of_groups(scored.samples, scored.groups);
  const int64_t resamples =
      std::clamp(kValuesToResample / scored.digests.numel(), kMinResamples, kMaxResamples);
  Scored resampled = scored;
  std::vector<double> found;
  for (int64_t i = 0; i < resamples; ++i) {
    Rng rng(i, Purpose::kBootstrap);
    resampled.samples.clear();
    for (size_t drawn = 0; drawn < members.size(); ++drawn)
      std::ranges::copy(members[rng.below(std::ssize(members))],
                        std::back_inserter(resampled.samples));
    found.push_back(score(resampled));
  }
  const double mean = mean_of_defined(found);
  for (double& other : found) other = (other - mean) * (other - mean);
  return kZ * std::sqrt(mean_of_defined(found)) * widening_for(members.size());
}

// Resampling shows no mistake in a class whose few samples are all right. This is what each rare
// class's own Wilson interval adds to the doubt, below and above a mean over the classes.
std::array<double, 2> unseen_doubt(const std::vector<ClassScore>& classes,
                                   std::span<const int32_t> groups) {
  constexpr double kEnoughToResample = 50;
  std::array<double, 2> squares{};
  double counted = 0;
  for (const auto& [value, samples] : classes) {
    if (std::isnan(value)) continue;
    ++counted;
    const double count = independent_count(samples, groups);
    if (count == 0 || count >= kEnoughToResample) continue;
    const double seen = kZ * kZ * value * (100 - value) / count;
    const std::array<double, 2> ends = wilson_interval(value, count);
    for (size_t side = 0; side < 2; ++side)
      squares.at(side) += std::max(std::pow(ends.at(side) - value, 2) - seen, 0.0);
  }
  return {std::sqrt(squares[0]) / std::max(counted, 1.0),
          std::sqrt(squares[1]) / std::max(counted, 1.0)};
}

}  // namespace

double independent_count(std::span<const int64_t> samples, std::span<const int32_t> groups) {
  const auto count = static_cast<double>(samples.size());
  if (groups.empty() || samples.empty()) return count;
  double squares = 0;
  for (const std::vector<int64_t>& members : members_of_groups(samples, groups))
    squares += std::pow(members.size(), 2);
  return count * count / squares;
}

Share share_of(std::span<const int64_t> samples, std::span<const int32_t> groups,
               const std::function<bool(int64_t)>& holds) {
  const auto count = static_cast<double>(samples.size());
  const double value = percent(std::ranges::count_if(samples, holds), std::ssize(samples));
  const double least = independent_count(samples, groups);
  if (least == count) return {value, wilson_interval(value, count), count};
  // One imagined group that fails as a whole stands for those that a few groups cannot show.
  const double p = value / 100;
  const double usual_size = count / least;
  const std::vector<std::vector<int64_t>> members = members_of_groups(samples, groups);
  double squares = usual_size * usual_size / 2;
  for (const std::vector<int64_t>& own : members)
    squares += std::pow(static_cast<double>(std::ranges::count_if(own, holds)) -
                            p * static_cast<double>(own.size()),
                        2);
  const double design_effect =
      squares / (count * p * (1 - p) + usual_size / 2) * std::pow(widening_for(members.size()), 2);
  const double worth = std::clamp(count / design_effect, least, count);
  return {value, wilson_interval(value, worth), worth};
}

std::array<double, 2> Task::interval(std::string_view name, double value,
                                     const Scored& scored) const {
  const double reach =
      bootstrap_reach(scored, [&](const Scored& drawn) { return score(name, drawn); });
  const ScoreKind kind = kind_of_score(name);
  const auto [below, above] = unseen_doubt(class_scores(name, scored), scored.groups);
  // Resampling finds no doubt in a perfect score, however few the samples.
  if (kind.percent && reach + below + above < 1e-9)
    return wilson_interval(value, independent_count(scored.samples, scored.groups));
  const double least = kind.percent || kind.lower_is_better ? 0 : -HUGE_VAL;
  const double most = kind.percent ? 100 : (name == "r2" ? 1 : HUGE_VAL);
  return {std::max(value - std::hypot(reach, below), least),
          std::min(value + std::hypot(reach, above), most)};
}

std::array<double, 2> interval_of_gain(std::string_view name, const Task& first_task,
                                       const Scored& first, const Task& second_task,
                                       const Scored& second) {
  Scored paired = second;
  const auto gain = [&](const Scored& drawn) {
    paired.samples = drawn.samples;
    return second_task.score(name, paired) - first_task.score(name, drawn);
  };
  // Half a disagreement each way stands for those that few samples cannot show (Agresti and Min).
  const double unseen =
      kind_of_score(name).percent ? 100 * kZ / independent_count(first.samples, first.groups) : 0;
  const double reach = std::hypot(bootstrap_reach(first, gain), unseen);
  const double value = gain(first);
  return {value - reach, value + reach};
}

}  // namespace trainer
