#pragma once

#include <ATen/ATen.h>
#include <span>

#include "core/scores.h"

namespace trainer {

/// Flags a picture for attention if its log-odds against the normal class reach a threshold.
struct OperatingPoint {
  int64_t normal_class;
  /// The share of abnormal pictures that may pass; 0 if nothing was asked for.
  double max_miss_rate = 0;
  double threshold = 0;

  /// Takes [N, K] logits.
  at::Tensor log_odds(const at::Tensor& logits) const;
  at::Tensor flags(const at::Tensor& logits) const { return log_odds(logits) >= threshold; }
};

/// Outputs of a model for samples that it was not trained on.
struct LabelledOutputs {
  /// [N, K] logits, and [N] classes.
  at::Tensor logits;
  at::Tensor labels;
  /// Empty if the samples are independent.
  std::vector<int32_t> groups{};
};

/// Sets the highest threshold that keeps max_miss_rate with 95% confidence, or if the samples are
/// too few for any, the one that misses none of them. Returns the content of operating_point.json.
Json choose_threshold(OperatingPoint& point, const LabelledOutputs& held_out);

/// Adds miss_rate and false_alarm_rate, with their intervals, where the samples have any to count.
void add_error_rates(const OperatingPoint& point, const LabelledOutputs& outputs, Scores& scores);

}  // namespace trainer
