#pragma once

#include <ATen/ATen.h>

#include <cmath>
#include <vector>

#include "ops/update_formulas.h"

namespace trainer {

using TensorVector = std::vector<at::Tensor>;

/// One pass of a formula over some parameters, in place. The i-th tensors of all lists share a
/// layout, and all share a type and device. What the formula does not name may be left out.
struct Sweep {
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

/// The output units of a weight. A vector counts as one.
inline int64_t units_of(const at::Tensor& weight) { return weight.dim() > 1 ? weight.size(0) : 1; }

/// Whether our kernel for their device takes these tensors.
bool fits_update_kernel(at::TensorList tensors);

/// Returns the formula's sums, if it takes any: [formula::kSums, parameters or units].
at::Tensor run_sweep(const formula::Any& formula, const Sweep& sweep);

/// The bits of its sums do not depend on the number of threads.
at::Tensor sweep_on_cpu(const formula::Any& formula, const Sweep& sweep);
/// One launch for up to 256 parameters, and a second if the formula takes sums.
at::Tensor sweep_on_gpu(const formula::Any& formula, const Sweep& sweep);
/// From LibTorch's operations, for any device and type.
at::Tensor sweep_on_tensors(const formula::Any& formula, const Sweep& sweep);

}  // namespace trainer
