#include "ops/layer_norm.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/add_norm.h"
#include "ops/cpu/sums.h"
#include "ops/cpu_tensors.h"
#include "ops/fast_kernels.h"
#include "ops/simd/layer_norm.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

simd::LayerNormRows normed_rows(const at::Tensor& input, const at::Tensor& weight,
                                const at::Tensor& statistics, cpu::Range rows) {
  return {{rows.size(), weight.numel()},
          values_of(input) + rows.begin * weight.numel(),
          weight.data_ptr<float>(),
          statistics.data_ptr<float>() + 2 * rows.begin};
}

struct SimdLayerNorm : torch::autograd::Function<SimdLayerNorm> {
  static variable_list forward(AutogradContext* context, const at::Tensor& input,
                               const at::Tensor& weight, const at::Tensor& bias, double eps,
                               at::ScalarType type) {
    const int64_t channels = weight.numel();
    const at::Tensor output = at::empty_like(input, type);
    const at::Tensor statistics = at::empty({input.numel() / channels, 2}, weight.options());
    cpu::for_rows(statistics.size(0), channels, [&](cpu::Range rows) {
      simd::layer_norm_forward(normed_rows(input, weight, statistics, rows), bias.data_ptr<float>(),
                               static_cast<float>(eps), values_of(output) + rows.begin * channels);
    });
    context->save_for_backward({input, weight, statistics});
    context->set_materialize_grads(false);
    return {output, input};
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    if (!gradients[0].defined()) return {gradients[1], {}, {}, {}, {}};
    const variable_list saved = context->get_saved_variables();
    const int64_t channels = saved[1].numel();
    const at::Tensor upstream = gradients[0].contiguous();
    const at::Tensor bypass = gradients[1].defined() ? gradients[1].contiguous() : at::Tensor();
    const at::Tensor result = at::empty_like(saved[0]);
    const at::Tensor sums = at::empty({2, channels}, saved[1].options());
    cpu::sum_over_rows(saved[2].size(0), channels, 2 * channels, sums.data_ptr<float>(),
                       [&](cpu::Range rows, float* part) {
                         const int64_t at = rows.begin * channels;
                         simd::layer_norm_gradients(normed_rows(saved[0], saved[1], saved[2], rows),
                                                    values_of(upstream) + at,
                                                    values_of(bypass) + at, values_of(result) + at,
                                                    part);
                       });
    return {result, sums[0], sums[1], {}, {}};
  }
};

NormedBranch normalize_as(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                          double eps, at::ScalarType type) {
  if (!uses(FastPath::kLayerNorm) || !suits_simd_kernels(input) || type == at::kHalf ||
      !in_host_floats(weight) || !in_host_floats(bias) || weight.sizes() != input.size(-1)) {
    return {at::layer_norm(input, weight.sizes(), weight, bias, eps), input};
  }
  const variable_list results = SimdLayerNorm::apply(input.contiguous(), weight, bias, eps, type);
  return {results[0], results[1]};
}

}  // namespace

at::Tensor fast_layer_norm(const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor& bias, double eps) {
  return normalize_as(input, weight, bias, eps, input.scalar_type()).normalized;
}

NormedBranch begin_normed_branch(const PendingSum& input, const at::Tensor& weight,
                                 const at::Tensor& bias, double eps) {
  if (uses(FastPath::kLayerNorm) && suits_add_norm_kernels(input, weight))
    return run_add_norm_kernels(input, weight, bias, eps);
  const at::Tensor sum = input.total();
  return normalize_as(sum, weight, bias, eps, product_type(sum));
}

}  // namespace trainer
