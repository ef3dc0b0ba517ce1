#include "trainer/ops/channel_gate.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/cpu_tensors.h"
#include "ops/fast_kernels.h"
#include "ops/gate_passes.h"
#include "ops/squeeze_excite.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

bool suits_gate_kernels(const at::Tensor& maps) {
  return uses(FastPath::kChannelGate) && has_gate_passes(maps);
}

at::Tensor mean_of_pixels(const at::Tensor& maps) {
  return suits_gate_kernels(maps) ? average_pixels(maps) : at::adaptive_avg_pool2d(maps, {1, 1});
}

struct SpatialMean : torch::autograd::Function<SpatialMean> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input) {
    context->saved_data["sizes"] = input.sizes();
    return mean_of_pixels(input);
  }

  // LibTorch divides after expanding, which writes out a whole map.
  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const std::vector<int64_t> sizes = context->saved_data["sizes"].toIntVector();
    return {(gradients[0] / (sizes[2] * sizes[3])).expand(sizes)};
  }
};

// Squeeze-excite's input gets its gradient through the gate and through the mean, and the second
// is known only later. So GateChannels can leave its share to Squeeze, which writes both in one
// pass.
struct Handover : torch::CustomClassHolder {
  at::Tensor upstream;
  at::Tensor gate;
};

c10::intrusive_ptr<Handover> handover_in(AutogradContext* context) {
  return c10::static_intrusive_pointer_cast<Handover>(context->saved_data["handover"].toCapsule());
}

struct Squeeze : torch::autograd::Function<Squeeze> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const c10::intrusive_ptr<Handover>& handover) {
    context->saved_data["handover"] = c10::IValue::make_capsule(handover);
    return mean_of_pixels(input);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const auto handover = handover_in(context);
    const at::Tensor upstream = std::exchange(handover->upstream, {});
    return {scale_pixels(upstream, std::exchange(handover->gate, {}), gradients[0]), {}};
  }
};

struct GateChannels : torch::autograd::Function<GateChannels> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& gate, const c10::intrusive_ptr<Handover>& handover) {
    context->save_for_backward({input, gate});
    if (handover) context->saved_data["handover"] = c10::IValue::make_capsule(handover);
    return scale_pixels(input, gate);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor upstream = gradients[0].contiguous(kPixelMajor);
    const at::Tensor gate_gradient = sum_products(upstream, saved[0]);
    if (context->saved_data.count("handover") == 0)
      return {scale_pixels(upstream, saved[1]), gate_gradient, {}};
    handover_in(context)->upstream = upstream;
    handover_in(context)->gate = saved[1].detach();
    return {{}, gate_gradient, {}};
  }
};

bool is_gate_of(const at::Tensor& gate, const at::Tensor& input) {
  return gate.device() == input.device() && gate.dtype() == input.dtype() &&
         gate.sizes() == at::IntArrayRef{input.size(0), input.size(1), 1, 1};
}

}  // namespace

at::Tensor spatial_mean(const at::Tensor& input) {
  return uses(FastPath::kChannelGate) && input.is_contiguous(kPixelMajor)
             ? SpatialMean::apply(input)
             : at::adaptive_avg_pool2d(input, {1, 1});
}

at::Tensor gate_channels(const at::Tensor& input, const at::Tensor& gate) {
  return suits_gate_kernels(input) && is_gate_of(gate, input)
             ? GateChannels::apply(input, gate, c10::intrusive_ptr<Handover>())
             : input * gate;
}

at::Tensor squeeze_excite(const at::Tensor& input,
                          const std::function<at::Tensor(const at::Tensor&)>& excite) {
  if (!suits_gate_kernels(input) || product_type(input) != input.scalar_type())
    return gate_channels(input, excite(spatial_mean(input)));
  if (!at::GradMode::is_enabled()) {
    const at::Tensor gate = excite(average_pixels(input));
    return is_gate_of(gate, input) ? scale_pixels(input, gate) : input * gate;
  }
  const auto handover = c10::make_intrusive<Handover>();
  const at::Tensor gate = excite(Squeeze::apply(input, handover));
  return GateChannels::apply(
      input, gate.to(input.dtype()).expand({input.size(0), input.size(1), 1, 1}), handover);
}

}  // namespace trainer
