#pragma once

#include <ATen/ATen.h>

#include <cmath>
#include <vector>

#include "ops/update_formulas.h"

namespace trainer {

using TensorVector = std::vector<at::Tensor>;

/// One pass of a formula over some parameters, in place. The i-th tensors of all lists share a
/// layout, and all share a type and device. What the formula does not name may be left out.
struct UpdatePass {
  at::TensorList weights{};
  at::TensorList gradients{};
  at::TensorList first{};
  at::TensorList second{};

  // Scalars on the device. Where `skip` is 1, nothing changes and the sums mean nothing.
  at::Tensor skip{};
  at::Tensor lr{};
  at::Tensor a{};
  at::Tensor b{};
  at::Tensor c{};

  /// Sums and factors are for each unit of a parameter rather than for the whole of it.
  bool by_unit = false;
  at::Tensor factors{};

  // What only our kernels do on their way: they multiply the gradients by `scale`, clamp them
  // to `limit`, and move the averages towards the new weights.
  at::Tensor scale{};
  float limit = INFINITY;
  at::TensorList averages{};
  float average_share = 0;
};

/// Counts the output units of a weight. A vector counts as one.
inline int64_t units_of(const at::Tensor& weight) { return weight.dim() > 1 ? weight.size(0) : 1; }

/// Whether our kernel for their device takes these tensors.
bool fits_update_kernel(at::TensorList tensors);

/// Returns the formula's sums, if it takes any: [formula::kSums, parameters or units].
at::Tensor run_update_pass(const formula::Any& formula, const UpdatePass& pass);

/// Runs the pass on a CPU. The sums are bit-identical for any number of threads.
at::Tensor update_pass_on_cpu(const formula::Any& formula, const UpdatePass& pass);
/// Runs the pass in one launch for each 256 parameters, and a second if the formula takes sums.
at::Tensor update_pass_on_gpu(const formula::Any& formula, const UpdatePass& pass);
/// Runs the pass with LibTorch's operations, on any device and dtype.
at::Tensor update_pass_on_tensors(const formula::Any& formula, const UpdatePass& pass);

}  // namespace trainer
