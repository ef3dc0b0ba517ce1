#pragma once

#include <ATen/ATen.h>

namespace trainer {

/// The batch's mean cross-entropy in float32. With K classes, smoothing e makes the target
/// 1 - e + e / K for the label and e / K elsewhere.
at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels, double smoothing);

/// The same against soft targets: `shares` of each label, and the rest of its partner label.
at::Tensor mixed_cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                               const at::Tensor& partner_labels, const at::Tensor& shares,
                               double smoothing);

}  // namespace trainer
