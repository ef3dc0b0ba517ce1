#include "ops/attention.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/cpu/attention.h"
#include "ops/cpu_tensors.h"
#include "ops/fast_kernels.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

cpu::AttentionProblem attention_problem(const at::Tensor& qkv, const at::Tensor& bias,
                                        const at::Tensor& log_sums) {
  return {qkv.size(0),        qkv.size(1),
          qkv.size(3),        qkv.size(4),
          values_of(qkv),     log_sums.data_ptr<float>(),
          data_or_null(bias), bias.defined() ? bias.size(0) : 1};
}

struct SimdAttention : torch::autograd::Function<SimdAttention> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& qkv,
                            const std::optional<at::Tensor>& given_bias) {
    const at::Tensor bias = given_bias.value_or(at::Tensor());
    at::Tensor output = at::empty(qkv.select(2, 0).sizes(), qkv.options());
    const at::Tensor log_sums = at::empty({qkv.size(0), qkv.size(3), qkv.size(1)}, at::kFloat);
    cpu::attend(attention_problem(qkv, bias, log_sums), values_of(output));
    context->save_for_backward({qkv, bias, log_sums});
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const bool learns_bias = saved[1].defined() && context->needs_input_grad(1);
    variable_list results{at::empty_like(saved[0]),
                          learns_bias ? at::empty_like(saved[1]) : at::Tensor()};
    const at::Tensor upstream = gradients[0].contiguous();
    cpu::attention_gradients(attention_problem(saved[0], saved[1], saved[2]), values_of(upstream),
                             values_of(results[0]), data_or_null(results[1]));
    return results;
  }
};

bool suits_attention_kernel(const at::Tensor& qkv, const at::Tensor& bias) {
  if (!suits_simd_kernels(qkv) || product_type(qkv) != qkv.scalar_type()) return false;
  if (!bias.defined()) return true;
  return in_host_floats(bias) && qkv.size(0) % bias.size(0) == 0 &&
         bias.sizes().slice(1) == at::IntArrayRef{qkv.size(3), qkv.size(1), qkv.size(1)};
}

}  // namespace

at::Tensor self_attention(const at::Tensor& qkv, const at::Tensor& bias, double dropout) {
  if (uses(FastPath::kAttention) && dropout == 0 && suits_attention_kernel(qkv, bias))
    return SimdAttention::apply(qkv.contiguous(),
                                if_defined(bias.defined() ? bias.contiguous() : bias));
  std::optional<at::Tensor> mask;
  if (bias.defined())
    mask = bias.size(0) == 1 ? bias : bias.repeat({qkv.size(0) / bias.size(0), 1, 1, 1});
  const std::vector<at::Tensor> parts = qkv.unbind(2);
  return at::scaled_dot_product_attention(parts[0].transpose(1, 2), parts[1].transpose(1, 2),
                                          parts[2].transpose(1, 2), mask, dropout)
      .transpose(1, 2);
}

}  // namespace trainer
