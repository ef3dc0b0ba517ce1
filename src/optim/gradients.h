#pragma once

#include <ATen/ATen.h>

#include "trainer/config/choices.h"

// Nothing here reads a value back from the device.

namespace trainer {

/// The L2 norm of all the gradients together, as a scalar on their device.
at::Tensor gradient_norm(at::TensorList gradients);

struct ClipOptions {
  /// A threshold of 0 or less turns clipping off.
  double threshold = 0;
  ClipMode mode = ClipMode::kNorm;
};

/// What clipping by norm multiplies the gradients by.
at::Tensor clipping_factor(const at::Tensor& norm, double threshold);

/// Clips the parameters' gradients in place. `norm` is their gradient_norm(). As in timm, adaptive
/// clipping spares the classifier, which is the last `head_parameters` of them.
void clip_gradients(at::TensorList parameters, const at::Tensor& norm, const ClipOptions& options,
                    size_t head_parameters);

std::vector<at::Tensor> gradients_of(at::TensorList parameters);

}  // namespace trainer
