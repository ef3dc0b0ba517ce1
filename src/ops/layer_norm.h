#pragma once

#include <ATen/ATen.h>

// LayerNorm over the last dimension, differentiable.
namespace trainer {

at::Tensor fast_layer_norm(const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor& bias, double eps);

struct NormedBranch {
  /// The norm's output, in the dtype that the following matrix products take.
  at::Tensor normalized;
  /// The sum, for the next residual connection. Its gradient is added in the norm's own pass.
  at::Tensor shortcut;
};

/// A residual connection whose adding is left to the norm after it.
struct PendingSum {
  at::Tensor shortcut;
  /// Undefined if there is nothing to add.
  at::Tensor branch{};
  /// Undefined, or drop path's factor of the branch for each sample, shaped to broadcast.
  at::Tensor scales{};
  /// Undefined, or LayerScale's factor of the branch for each channel.
  at::Tensor gamma{};

  at::Tensor total() const {
    if (!branch.defined()) return shortcut;
    const at::Tensor scaled = gamma.defined() ? branch * gamma : branch;
    return shortcut + (scales.defined() ? scaled * scales : scaled);
  }
};

NormedBranch begin_normed_branch(const PendingSum& input, const at::Tensor& weight,
                                 const at::Tensor& bias, double eps);

}  // namespace trainer
