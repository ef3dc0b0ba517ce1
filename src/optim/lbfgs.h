#pragma once

#include <ATen/ATen.h>

#include <functional>

namespace trainer {

struct ValueAndGradient {
  double value;
  at::Tensor gradient;
};

/// Minimises a convex function by L-BFGS, until a step gains less than the share `tolerance` of it.
at::Tensor minimize(const std::function<ValueAndGradient(const at::Tensor&)>& function,
                    at::Tensor start, double tolerance);

}  // namespace trainer
