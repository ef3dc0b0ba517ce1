#pragma once

#include "loss/spec.h"

// Losses that are a mean over the cells of [N, K], of which some may be unknown.
namespace trainer {

/// Binary cross-entropy, or the asymmetric loss.
class MultiLabelLoss {
 public:
  MultiLabelLoss(LossSpec spec, at::Device device);

  at::Tensor operator()(const at::Tensor& logits, const Targets& targets,
                        const at::Tensor& teacher_logits) const;

 private:
  at::Tensor cell_losses(const at::Tensor& logits, const at::Tensor& targets) const;

  LossSpec spec_;
  at::Tensor class_weights_;
  at::Tensor positive_weights_;
};

/// The outputs are standardised; the targets and the teacher's values are in the user's units.
class RegressionCriterion {
 public:
  RegressionCriterion(LossSpec spec, const std::vector<double>& mean,
                      const std::vector<double>& deviation, at::Device device);

  at::Tensor operator()(const at::Tensor& outputs, const Targets& targets,
                        const at::Tensor& teacher_values) const;

 private:
  at::Tensor against(const at::Tensor& outputs, const at::Tensor& values) const;

  LossSpec spec_;
  at::Tensor target_weights_;
  at::Tensor mean_;
  at::Tensor deviation_;
};

}  // namespace trainer
