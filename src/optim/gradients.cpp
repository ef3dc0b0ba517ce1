#include "trainer/optim/gradients.h"

#include <numeric>

#include "optim/sweep.h"

namespace trainer {
namespace {

// One norm for each output unit; for a vector, one in all.
at::Tensor unit_norms(const at::Tensor& tensor) {
  if (tensor.dim() <= 1) return tensor.norm();
  std::vector<int64_t> inner(tensor.dim() - 1);
  std::iota(inner.begin(), inner.end(), 1);
  return at::linalg_vector_norm(tensor, 2, inner, /*keepdim=*/true);
}

}  // namespace

at::Tensor gradient_norm(at::TensorList gradients) {
  if (!fits_cpu_kernel(gradients)) return at::stack(at::_foreach_norm(gradients)).norm();
  const Sweep sweep{.weights = gradients, .gradients = gradients};
  return sweep_on_cpu(formula::GradientSquares{}, sweep)[0].sum().sqrt_();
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
    case ClipMode::kAgc:
      for (size_t i = 0; i + head_parameters < parameters.size(); ++i) {
        const at::Tensor limit = unit_norms(parameters[i]).clamp_min_(1e-3).mul_(options.threshold);
        gradients[i].mul_(limit.div_(unit_norms(gradients[i]).clamp_min_(1e-6)).clamp_max_(1));
      }
      break;
  }
}

std::vector<at::Tensor> gradients_of(at::TensorList parameters) {
  std::vector<at::Tensor> gradients;
  gradients.reserve(parameters.size());
  for (const at::Tensor& parameter : parameters) gradients.push_back(parameter.grad());
  return gradients;
}

}  // namespace trainer
