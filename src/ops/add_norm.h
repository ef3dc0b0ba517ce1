#pragma once

#include "ops/layer_norm.h"

namespace trainer {

/// Whether the GPU kernels take this sum, and a norm with this weight after it.
bool suits_add_norm_kernels(const PendingSum& input, const at::Tensor& weight);

/// Fuses the residual add and LayerNorm, in one launch forwards and two backwards.
NormedBranch run_add_norm_kernels(const PendingSum& input, const at::Tensor& weight,
                                  const at::Tensor& bias, double eps);

}  // namespace trainer
