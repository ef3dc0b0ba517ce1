#pragma once

#include <ATen/ATen.h>

// LayerNorm over the last dimension, differentiable.
namespace trainer {

at::Tensor fast_layer_norm(const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor& bias, double eps);

struct NormedBranch {
  /// In the type that the products after it take.
  at::Tensor normalized;
  /// The input, for the residual connection. Its gradient is added in the norm's own pass.
  at::Tensor shortcut;
};

NormedBranch begin_normed_branch(const at::Tensor& input, const at::Tensor& weight,
                                 const at::Tensor& bias, double eps);

}  // namespace trainer
