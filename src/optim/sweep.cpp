#include "optim/sweep.h"

#include "ops/gpu_tensors.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer {

bool fits_update_kernel(at::TensorList tensors) {
  return !tensors.empty() && std::ranges::all_of(tensors, [](const at::Tensor& tensor) {
    const bool has_kernel =
        tensor.is_cpu() || (uses(FastPath::kUpdate) && gpu::suits_kernels(tensor));
    // Contiguous and channels-last weights both keep the elements of a unit together.
    const int64_t units = units_of(tensor);
    return has_kernel && tensor.scalar_type() == at::kFloat &&
           tensor.is_non_overlapping_and_dense() &&
           (units <= 1 || tensor.stride(0) * units == tensor.numel());
  });
}

at::Tensor run_sweep(const formula::Any& formula, const Sweep& sweep) {
  if (!fits_update_kernel(sweep.weights)) return sweep_on_tensors(formula, sweep);
  return sweep.weights[0].is_cpu() ? sweep_on_cpu(formula, sweep) : sweep_on_gpu(formula, sweep);
}

}  // namespace trainer
