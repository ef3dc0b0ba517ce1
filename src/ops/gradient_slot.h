#pragma once

#include <ATen/ATen.h>

#include <vector>

namespace trainer {

/// Uninitialised float32 memory with the parameter's sizes and strides, for a backward kernel to
/// fill and return. Autograd adopts it without a copy, provided that the kernel keeps no reference.
///
/// It is the parameter's place in a GradientSlots if no tensor refers to that place and the
/// parameter holds no gradient, and otherwise new memory.
at::Tensor gradient_slot(const at::Tensor& parameter);

/// While it lives, each of these parameters has a place that its gradient returns to in every step.
class GradientSlots {
 public:
  explicit GradientSlots(at::TensorList parameters);
  GradientSlots(const GradientSlots&) = delete;
  GradientSlots& operator=(const GradientSlots&) = delete;
  ~GradientSlots();

 private:
  /// Held so that no other tensor takes the address by which a place is found.
  std::vector<at::Tensor> parameters_;
};

}  // namespace trainer
