#include "optim/update_pass.h"

#include "ops/fast_kernels.h"
#include "ops/gpu_tensors.h"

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

at::Tensor run_update_pass(const formula::Any& formula, const UpdatePass& pass) {
  if (!fits_update_kernel(pass.weights)) return update_pass_on_tensors(formula, pass);
  return pass.weights[0].is_cpu() ? update_pass_on_cpu(formula, pass)
                                  : update_pass_on_gpu(formula, pass);
}

}  // namespace trainer
