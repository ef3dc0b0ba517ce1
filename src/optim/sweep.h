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

  // What only the CPU kernel does on its way: it multiplies the gradients by `scale`, clamps them
  // to `limit`, and moves the averages towards the new weights.
  at::Tensor scale{};
  float limit = INFINITY;
  at::TensorList averages{};
  float average_share = 0;
};

/// The output units of a weight. A vector counts as one.
inline int64_t units_of(const at::Tensor& weight) { return weight.dim() > 1 ? weight.size(0) : 1; }

/// Whether the CPU kernel takes these tensors.
bool fits_cpu_kernel(at::TensorList tensors);

/// Returns the formula's sums, [formula::kSums, parameters or units]. Their bits do not depend on
/// the number of threads.
at::Tensor sweep_on_cpu(const formula::Any& formula, const Sweep& sweep);
/// The same from LibTorch's operations, for any device. Undefined if the formula takes no sums.
at::Tensor sweep_on_tensors(const formula::Any& formula, const Sweep& sweep);

inline at::Tensor run_sweep(const formula::Any& formula, const Sweep& sweep) {
  return fits_cpu_kernel(sweep.weights) ? sweep_on_cpu(formula, sweep)
                                        : sweep_on_tensors(formula, sweep);
}

}  // namespace trainer
