#include "ops/linear_gelu.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/fast_kernels.h"
#include "ops/gpu_tensors.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The product has added the bias already. It is an operand here only to receive its gradient.
struct GeluAfterBias : torch::autograd::Function<GeluAfterBias> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& /*bias*/) {
    context->save_for_backward({input});
    return at::gelu(input);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const at::Tensor input = context->get_saved_variables()[0];
    const at::Tensor upstream = gpu::tileable(gradients[0]);
    const gpu::Tiling tiling(input.numel() / input.size(-1), input.size(-1));
    const at::Tensor result = at::empty_like(input);
    const at::Tensor parts =
        at::empty({tiling.chunks, tiling.channels}, input.options().dtype(at::kFloat));
    gpu::with_type(input.scalar_type(), [&]<class T>(T) {
      gpu::launch(gpu::GeluBackward<T>{tiling, gpu::address_of<T>(input),
                                       gpu::address_of<T>(upstream), gpu::address_of<T>(result),
                                       gpu::address_of(parts)});
    });
    return {result, parts.sum(0)};
  }
};

}  // namespace

at::Tensor linear_gelu(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
  if (!uses(FastPath::kGelu) || !gpu::suits_kernels(input) || !bias.defined() ||
      bias.numel() % gpu::kWidth != 0) {
    return at::gelu(at::linear(input, weight, bias));
  }
  return GeluAfterBias::apply(gpu::tileable(at::linear(input, weight, bias.detach())), bias);
}

}  // namespace trainer
