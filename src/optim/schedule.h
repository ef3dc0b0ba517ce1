#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "trainer/config/choices.h"

namespace trainer {

/// The learning rate and weight decay of each update. It has no state: plateau replays the scores.
struct Schedule {
  ScheduleKind kind = ScheduleKind::kStep;
  int epochs = 1;
  int64_t updates_per_epoch = 1;
  /// Whether the learning rate also changes within an epoch.
  bool by_update = false;
  double lr = 0;
  double min_lr = 0;
  double warmup_lr = 0;
  int warmup_epochs = 0;
  /// If set, it replaces warmup_epochs, and needs by_update.
  std::optional<int64_t> warmup_updates{};
  bool warmup_prefix = false;
  int cooldown_epochs = 0;
  double decay_epochs = 1;
  std::vector<double> milestones{};
  double decay_rate = 1;
  double cycle_mul = 1;
  /// If unset, cosine scales both peak and floor by decay_rate in each cycle, as in CoTNet.
  std::optional<double> cycle_decay{};
  int cycle_limit = 1;
  int patience_epochs = 0;
  bool lower_is_better = false;
  /// The start, and perhaps the end, of the noise as shares of `epochs`; empty for none.
  std::vector<double> noise_range{};
  double noise_limit = 0;
  int64_t seed = 0;
  double weight_decay = 0;
  std::optional<double> final_weight_decay{};
  /// The share of a cycle, at its end, over which the wsd schedule decays.
  double decay_share = 1;
  DecayShape decay_shape = DecayShape::kLinear;

  /// Counts all cycles and the cooldown, as a double since a bad config can overflow an int.
  double total_epochs() const;
  /// `scores[e]` is the evaluation metric of epoch e, for the epochs before `epoch` that have run.
  double lr_at(int epoch, int64_t update = 0,
               std::span<const std::optional<double>> scores = {}) const;
  double weight_decay_at(int epoch, int64_t update) const;
};

}  // namespace trainer
