#pragma once

#include <ATen/ATen.h>

namespace trainer {

/// GELU of a linear layer, differentiable. On a GPU, the backward pass of the GELU also sums the
/// gradient of the bias, which saves reading the widest tensor of a transformer once more.
at::Tensor linear_gelu(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias);

}  // namespace trainer
