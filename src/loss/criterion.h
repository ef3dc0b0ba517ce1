#pragma once

#include <ATen/ATen.h>

#include <optional>
#include <vector>

#include "loss/targets.h"

namespace trainer {

struct BinaryOptions {
  bool sum_classes = false;
  std::optional<double> target_threshold{};
  double positive_weight = 1;
};

struct CriterionOptions {
  /// With K classes, smoothing e makes the target 1 - e + e / K for the label and e / K elsewhere.
  double smoothing = 0;
  /// If empty, all classes weigh the same.
  std::vector<double> class_weights{};
  /// If set, the loss is binary cross-entropy for each class.
  std::optional<BinaryOptions> binary{};
  /// Above 1, a batch is this many views of the same images, one view after the other. The first
  /// takes the ordinary loss, and AugMix's Jensen-Shannon term makes them agree.
  int consistent_views = 1;
  double teacher_share = 0;
  double temperature = 1;
};

/// The training loss: a batch's mean, in float32.
class Criterion {
 public:
  Criterion(CriterionOptions options, at::Device device);

  at::Tensor operator()(const at::Tensor& logits, const Targets& targets,
                        const at::Tensor& teacher_logits = {}) const;

 private:
  at::Tensor against_labels(const at::Tensor& logits, const Targets& targets) const;

  CriterionOptions options_;
  at::Tensor class_weights_;
  at::Tensor positive_weight_;
};

/// The batch's mean cross-entropy in float32. With K classes, smoothing e makes the target
/// 1 - e + e / K for the label and e / K elsewhere.
at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels, double smoothing);

/// Cross-entropy against mixed targets: `shares` of each label, and the rest of its partner label.
at::Tensor mixed_cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                               const at::Tensor& partner_labels, const at::Tensor& shares,
                               double smoothing);

}  // namespace trainer
