#pragma once

#include <ATen/ATen.h>
#include <functional>

#include "trainer/ops/activation.h"

// activation(batch_norm(input) + residual), differentiable. `residual` may be undefined.
namespace trainer {

struct NormState {
  at::Tensor weight;
  at::Tensor bias;
  at::Tensor running_mean;
  at::Tensor running_variance;
  /// If set, the batch's statistics normalise it and update the running ones, as in training.
  bool learns = true;
  double momentum = 0.1;
  double eps = 1e-5;
};

/// activation(BatchNorm(input) + residual). Where our kernels apply, it takes two passes over the
/// maps in each direction, and keeps nothing from between the three steps.
at::Tensor batch_norm_act(const at::Tensor& input, const NormState& state, Activation activation,
                          const at::Tensor& residual = {});

at::Tensor batch_norm_act_reference(const at::Tensor& input, const NormState& state,
                                    Activation activation, const at::Tensor& residual = {});

/// Extra work that the kernels can fuse when they use the batch's statistics.
struct NormExtras {
  /// If defined, this counter of batches is incremented.
  at::Tensor batches{};
  /// Stacks every rank's tensor. With it, the statistics are those of all the ranks' batches.
  std::function<at::Tensor(const at::Tensor&)> gather{};
};

/// Whether batch_norm_act() would take our kernels.
bool uses_batch_norm_kernels(const at::Tensor& input, Activation activation,
                             const at::Tensor& residual);

at::Tensor run_batch_norm_kernels(const at::Tensor& input, const NormState& state,
                                  Activation activation, const at::Tensor& residual,
                                  const NormExtras& extras);

}  // namespace trainer
