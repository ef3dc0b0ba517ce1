#pragma once

#include <ATen/ATen.h>

#include "ops/norm_kernel.h"

namespace trainer {

/// The tensors of one direction of BatchNorm, and its passes on whichever device they are.
struct NormMaps {
  at::Tensor input;
  Activation activation;
  at::Tensor table;
  at::Tensor residual{};
  /// What tells ReLU's slope after a residual: on a CPU the output, and on a GPU a bit per value.
  at::Tensor open{};
  at::Tensor upstream{};
  at::Tensor result{};
  at::Tensor residual_gradient{};

  int64_t channels() const { return input.size(1); }
  int64_t rows() const { return input.numel() / channels(); }

  /// Runs a pass. One that takes sums returns them as [parts, norm::kPartRows, channels].
  at::Tensor run(norm::Pass pass) const;
  void finish(const norm::Finishing& finishing) const;

  /// Returns a tensor's address for a Finishing, or null if it is undefined.
  template <class T = float>
  T* address_of(const at::Tensor& tensor) const;
};

}  // namespace trainer
