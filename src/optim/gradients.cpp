#include "optim/gradients.h"

#include <ATen/core/grad_mode.h>

#include "optim/update_pass.h"

namespace trainer {
namespace {

// One norm for each output unit; for a vector, one in all.
at::Tensor unit_norms(at::TensorList tensors) {
  const UpdatePass pass{.weights = tensors, .gradients = tensors, .by_unit = true};
  return run_update_pass(formula::GradientSquares{}, pass)[0].sqrt();
}

void clip_adaptively(at::TensorList parameters, at::TensorList gradients, double threshold) {
  if (parameters.empty()) return;
  const at::Tensor limits = unit_norms(parameters).clamp_min_(1e-3).mul_(threshold);
  const at::Tensor factors = limits.div_(unit_norms(gradients).clamp_min_(1e-6)).clamp_max_(1);
  run_update_pass(formula::Rescale{}, {.weights = gradients, .by_unit = true, .factors = factors});
}

}  // namespace

at::Tensor gradient_norm(at::TensorList gradients) {
  if (!fits_update_kernel(gradients)) return at::stack(at::_foreach_norm(gradients)).norm();
  const UpdatePass pass{.weights = gradients, .gradients = gradients};
  return run_update_pass(formula::GradientSquares{}, pass)[0].sum().sqrt_();
}

at::Tensor clipping_factor(const at::Tensor& norm, double threshold) {
  return (threshold / (norm + 1e-6)).clamp_max_(1);
}

void clip_gradients(at::TensorList parameters, const at::Tensor& norm, const ClipOptions& options,
                    size_t head_parameters) {
  if (options.threshold <= 0) return;
  const at::NoGradGuard no_grad;
  const std::vector<at::Tensor> gradients = gradients_of(parameters);
  switch (options.mode) {
    case ClipMode::kNorm:
      at::_foreach_mul_(gradients, clipping_factor(norm, options.threshold));
      break;
    case ClipMode::kValue:
      at::_foreach_clamp_min_(gradients, -options.threshold);
      at::_foreach_clamp_max_(gradients, options.threshold);
      break;
    case ClipMode::kAgc: {
      const size_t clipped = parameters.size() - std::min(head_parameters, parameters.size());
      clip_adaptively(parameters.slice(0, clipped), at::TensorList(gradients).slice(0, clipped),
                      options.threshold);
    }
  }
}

std::vector<at::Tensor> gradients_of(at::TensorList parameters) {
  std::vector<at::Tensor> gradients;
  gradients.reserve(parameters.size());
  for (const at::Tensor& parameter : parameters) gradients.push_back(parameter.grad());
  return gradients;
}

}  // namespace trainer
