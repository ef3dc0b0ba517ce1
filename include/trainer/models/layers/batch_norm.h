#pragma once

#include <optional>

#include "trainer/dist/sync_batch_norm.h"
#include "trainer/models/layers/layer.h"
#include "trainer/ops/activation.h"

namespace trainer {

/// What a family or a run changes about every BatchNorm of a model.
struct BatchNormOverrides {
  std::optional<double> momentum{};
  std::optional<double> eps{};
  /// If set, statistics are taken over the batches of all these ranks (SyncBatchNorm).
  std::optional<Group> group{};
};

/// Batch normalisation and the activation after it. With frozen weights, it keeps its running
/// statistics too, and normalises with them.
class BatchNorm : public Layer {
 public:
  explicit BatchNorm(int64_t channels, Activation activation = Activation::kNone);

  at::Tensor forward(const at::Tensor& input) override { return forward_with(input, activation_); }
  /// As forward(), with another activation than its own.
  at::Tensor forward_with(const at::Tensor& input, Activation activation);
  Activation activation() const { return activation_; }
  at::Tensor forward_adding(const at::Tensor& input, const at::Tensor& residual,
                            Activation after) override;
  Fusable fusable() override;
  void reset_parameters() override;
  void apply_overrides(const BatchNormOverrides& overrides);

  /// In training, each equal part of a batch but the first gets a BatchNorm of its own.
  void split(int parts);

  /// Says that a residual branch ends here, so that a scale of 0 makes it start as nothing.
  void mark_branch_end() { ends_branch_ = true; }
  void zero_if_branch_end() const;

  /// Shifts the running variance so that evaluation computes what it would with that epsilon.
  void emulate_eps(double eps) const { running_.variance.add_(eps - eps_); }
  bool frozen() const { return !weight_.requires_grad(); }

 private:
  at::Tensor normalize(const at::Tensor& input, Activation after, const at::Tensor& residual = {});

  Activation activation_;
  bool ends_branch_ = false;
  double eps_ = 1e-5;
  Group group_;
  at::Tensor weight_;
  at::Tensor bias_;
  RunningStatistics running_;
  at::Tensor batches_;
  std::vector<BatchNorm*> later_parts_;
};

}  // namespace trainer
