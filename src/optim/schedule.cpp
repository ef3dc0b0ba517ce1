#include "optim/schedule.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <cmath>
#include <numbers>

namespace trainer {
namespace {

// Time is counted in ticks, each of which is an epoch or an update.
double ticks_per_epoch(const Schedule& s) {
  return s.by_update ? static_cast<double>(s.updates_per_epoch) : 1;
}

double warmup_ticks(const Schedule& s) {
  return s.warmup_updates ? static_cast<double>(*s.warmup_updates)
                          : s.warmup_epochs * ticks_per_epoch(s);
}

bool has_cycles(const Schedule& s) {
  return s.kind != ScheduleKind::kStep && s.kind != ScheduleKind::kMultiStep &&
         s.kind != ScheduleKind::kPlateau;
}

double half_cosine(double done) { return (1 + std::cos(std::numbers::pi * done)) / 2; }

// `left` is the share of wsd's decay that is still to come.
double wsd_shape(DecayShape shape, double left) {
  if (shape == DecayShape::kCosine) return half_cosine(1 - left);
  return shape == DecayShape::kLinear ? left : 1 - std::sqrt(1 - left);
}

// Falls from 1 towards 0 as `done` goes from 0 to 1.
double shape(const Schedule& s, double done) {
  if (s.kind == ScheduleKind::kCosine) return half_cosine(done);
  if (s.kind == ScheduleKind::kTanh) return (1 - std::tanh(10 * done - 6)) / 2;
  if (s.kind == ScheduleKind::kWsd)
    return wsd_shape(s.decay_shape, std::min((1 - done) / s.decay_share, 1.0));
  return std::pow(1 - done, s.kind == ScheduleKind::kPoly ? s.decay_rate : 1);
}

double cyclic(const Schedule& s, double tick) {
  double length = s.epochs * ticks_per_epoch(s);
  for (int cycle = 0; (s.cycle_limit == 0 || cycle < s.cycle_limit) && length > 1e-9; ++cycle) {
    if (tick < length) {
      const double peak = s.lr * std::pow(s.cycle_decay.value_or(1), cycle);
      const double lr = std::lerp(s.min_lr, peak, shape(s, tick / length));
      return s.kind == ScheduleKind::kCosine && !s.cycle_decay ? std::pow(s.decay_rate, cycle) * lr
                                                               : lr;
    }
    tick -= length;
    length *= s.cycle_mul;
  }
  return s.min_lr;
}

// PyTorch's ReduceLROnPlateau, shown the scores from the end of the warm-up on.
double plateau(const Schedule& s, int epoch, std::span<const std::optional<double>> scores) {
  constexpr double kThreshold = 1e-4;
  double lr = s.lr;
  double best = s.lower_is_better ? HUGE_VAL : -HUGE_VAL;
  int bad_epochs = 0;
  for (int past = s.warmup_epochs; past < std::min<int64_t>(epoch, std::ssize(scores)); ++past) {
    const std::optional<double>& score = scores[past];
    if (!score) continue;
    const double margin = std::copysign(kThreshold, best);  // R² can be negative
    if (s.lower_is_better ? *score < best * (1 - margin) : *score > best * (1 + margin)) {
      best = *score;
      bad_epochs = 0;
    } else if (++bad_epochs > s.patience_epochs) {
      const double lower = std::max(lr * s.decay_rate, s.min_lr);
      if (lr - lower > 1e-8) lr = lower;
      bad_epochs = 0;
    }
  }
  return lr;
}

double without_noise(const Schedule& s, double tick,
                     std::span<const std::optional<double>> scores) {
  const double warmup = warmup_ticks(s);
  if (tick < warmup) {
    const double target =
        s.kind == ScheduleKind::kTanh && !s.warmup_prefix ? cyclic(s, warmup) : s.lr;
    return std::lerp(s.warmup_lr, target, tick / warmup);
  }
  if (s.kind == ScheduleKind::kPlateau) return plateau(s, static_cast<int>(tick), scores);
  if (s.warmup_prefix) tick -= warmup;
  if (has_cycles(s)) return cyclic(s, tick);
  const double epoch = ticks_per_epoch(s);
  if (s.kind == ScheduleKind::kStep)
    return s.lr * std::pow(s.decay_rate, std::floor(tick / (s.decay_epochs * epoch)));
  return s.lr * std::pow(s.decay_rate, std::ranges::count_if(s.milestones, [&](double milestone) {
                           return milestone * epoch <= tick + 1;
                         }));
}

// PyTorch's generator rather than ours, so that a seed gives the noise that it gives in timm.
double noise(const Schedule& s, double tick) {
  const std::vector<double>& range = s.noise_range;
  const double length = s.epochs * ticks_per_epoch(s);
  if (range.empty() || tick < range[0] * length ||
      (range.size() > 1 && tick >= range[1] * length) ||
      (s.kind == ScheduleKind::kPlateau && tick <= s.warmup_epochs)) {
    return 0;
  }
  const at::Generator generator =
      at::detail::createCPUGenerator(s.seed + static_cast<int64_t>(tick));
  while (true) {
    const auto value = at::randn({1}, generator).item<double>();
    if (std::abs(value) < s.noise_limit) return value;
  }
}

}  // namespace

double Schedule::total_epochs() const {
  const double prefix = warmup_prefix ? std::ceil(warmup_ticks(*this) / ticks_per_epoch(*this)) : 0;
  if (!has_cycles(*this)) return prefix + epochs;
  const double cycles = std::max(cycle_limit, 1);
  const double length =
      cycle_mul == 1 || cycles == 1
          ? epochs * cycles
          : std::floor(epochs * (std::pow(cycle_mul, cycles) - 1) / (cycle_mul - 1));
  return prefix + length + cooldown_epochs;
}

double Schedule::lr_at(int epoch, int64_t update,
                       std::span<const std::optional<double>> scores) const {
  const auto tick = static_cast<double>(by_update ? epoch * updates_per_epoch + update : epoch);
  return without_noise(*this, tick, scores) * (1 + noise(*this, tick));
}

double Schedule::weight_decay_at(int epoch, int64_t update) const {
  if (!final_weight_decay) return weight_decay;
  const double done =
      (epoch + static_cast<double>(update) / static_cast<double>(updates_per_epoch)) /
      total_epochs();
  return std::lerp(*final_weight_decay, weight_decay, half_cosine(done));
}

}  // namespace trainer
