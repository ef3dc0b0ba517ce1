#pragma once

#include <ATen/ATen.h>

#include "trainer/ops/activation.h"

// activation(batch_norm(input) + residual), differentiable. `residual` may be undefined.
namespace trainer {

struct NormState {
  at::Tensor weight;
  at::Tensor bias;
  at::Tensor running_mean;
  at::Tensor running_variance;
  /// Normalises with the batch's statistics, and moves the running ones towards them.
  bool learns = true;
  double momentum = 0.1;
  double eps = 1e-5;
};

/// The fused kernels where they apply and are faster, else the reference.
at::Tensor batch_norm_act(const at::Tensor& input, const NormState& state, Activation activation,
                          const at::Tensor& residual = {});

/// Two passes over the maps in each direction, keeping nothing from between the three steps. Where
/// no kernel takes the type or the channels, the reference gives the same result.
at::Tensor fused_batch_norm_act(const at::Tensor& input, const NormState& state,
                                Activation activation, const at::Tensor& residual = {});

at::Tensor batch_norm_act_reference(const at::Tensor& input, const NormState& state,
                                    Activation activation, const at::Tensor& residual = {});

}  // namespace trainer
