#pragma once

#include <functional>

#include "trainer/ops/batch_norm.h"

namespace trainer {

/// What the kernels can do for a layer on their way, where it learns.
struct NormExtras {
  /// A counter to add one to.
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
