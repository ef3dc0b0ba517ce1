#include "trainer/ops/channel_gate.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/old/kernels.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct SpatialMean : torch::autograd::Function<SpatialMean> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input) {
    context->saved_data["sizes"] = input.sizes();
    return at::adaptive_avg_pool2d(input, {1, 1});
  }

  // LibTorch divides after expanding, which writes out a whole map.
  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const std::vector<int64_t> sizes = context->saved_data["sizes"].toIntVector();
    return {(gradients[0] / (sizes[2] * sizes[3])).expand(sizes)};
  }
};

struct GateChannels : torch::autograd::Function<GateChannels> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& gate) {
    context->save_for_backward({input, gate});
    return input * gate;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& input = saved[0];
    const at::Tensor upstream = gradients[0].contiguous(at::MemoryFormat::ChannelsLast);
    variable_list results{at::empty_like(input), at::empty_like(saved[1])};
    simd::gate_gradients(input.size(0), input.size(2) * input.size(3), input.size(1),
                         upstream.data_ptr<float>(), input.data_ptr<float>(),
                         saved[1].data_ptr<float>(), results[0].data_ptr<float>(),
                         results[1].data_ptr<float>());
    return results;
  }
};

}  // namespace

at::Tensor spatial_mean(const at::Tensor& input) {
  return uses(FastPath::kChannelGate) && input.is_contiguous(at::MemoryFormat::ChannelsLast)
             ? SpatialMean::apply(input)
             : at::adaptive_avg_pool2d(input, {1, 1});
}

at::Tensor gate_channels(const at::Tensor& input, const at::Tensor& gate) {
  const bool fast = uses(FastPath::kChannelGate) && suits_simd_kernels(input) &&
                    suits_simd_kernels(gate) &&
                    input.is_contiguous(at::MemoryFormat::ChannelsLast) &&
                    gate.sizes() == at::IntArrayRef{input.size(0), input.size(1), 1, 1};
  return fast ? GateChannels::apply(input, gate.contiguous()) : input * gate;
}

}  // namespace trainer
