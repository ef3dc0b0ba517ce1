#include "trainer/ops/channel_gate.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/cpu/parallel.h"
#include "ops/cpu/scratch.h"
#include "ops/cpu_tensors.h"
#include "ops/simd/rows.h"
#include "ops/squeeze_excite.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

bool suits_gate_kernels(const at::Tensor& maps) {
  return uses(FastPath::kChannelGate) && suits_simd_kernels(maps) && maps.dim() == 4 &&
         maps.is_contiguous(kPixelMajor);
}

simd::Rows pixels_of(const at::Tensor& maps) { return {maps.size(2) * maps.size(3), maps.size(1)}; }

// Float32 [N, C, 1, 1]. `factors` may be undefined.
at::Tensor sum_pixels(const at::Tensor& maps, const at::Tensor& factors) {
  const simd::Rows pixels = pixels_of(maps);
  at::Tensor sums = at::empty({maps.size(0), pixels.channels, 1, 1}, at::kFloat);
  cpu::in_parallel(maps.size(0), [&](int64_t sample) {
    const int64_t at = sample * pixels.count * pixels.channels;
    const cpu::Scratch own(pixels.channels);  // apart from the other threads' cache lines
    std::fill_n(own.data(), pixels.channels, 0);
    simd::add_rows(pixels, values_of(maps) + at, values_of(factors) + at, own.data());
    std::copy_n(own.data(), pixels.channels, sums.data_ptr<float>() + sample * pixels.channels);
  });
  return sums;
}

// maps * gate + shift, where the last two are [N, C, 1, 1] and `shift` may be undefined.
at::Tensor scale_pixels(const at::Tensor& maps, const at::Tensor& gate, const at::Tensor& shift) {
  const simd::Rows pixels = pixels_of(maps);
  const at::Tensor scales = gate.to(at::kFloat).contiguous();
  const at::Tensor shifts = shift.defined() ? shift.to(at::kFloat).contiguous() : shift;
  at::Tensor result = at::empty_like(maps);
  cpu::in_parallel(maps.size(0), [&](int64_t sample) {
    const int64_t row = sample * pixels.channels;
    const int64_t at = row * pixels.count;
    simd::scale_rows(pixels, values_of(maps) + at, scales.data_ptr<float>() + row,
                     (values_of(shifts) + row).as<float>(), values_of(result) + at);
  });
  return result;
}

at::Tensor mean_of_pixels(const at::Tensor& maps) {
  if (!suits_gate_kernels(maps)) return at::adaptive_avg_pool2d(maps, {1, 1});
  return sum_pixels(maps, {}).div_(pixels_of(maps).count).to(maps.dtype());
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
    return {scale_pixels(upstream, std::exchange(handover->gate, {}),
                         gradients[0].to(at::kFloat) / pixels_of(upstream).count),
            {}};
  }
};

struct GateChannels : torch::autograd::Function<GateChannels> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& gate, const c10::intrusive_ptr<Handover>& handover) {
    context->save_for_backward({input, gate});
    if (handover) context->saved_data["handover"] = c10::IValue::make_capsule(handover);
    return scale_pixels(input, gate, {});
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor upstream = gradients[0].contiguous(kPixelMajor);
    const at::Tensor gate_gradient = sum_pixels(upstream, saved[0]);
    if (context->saved_data.count("handover") == 0)
      return {scale_pixels(upstream, saved[1], {}), gate_gradient, {}};
    handover_in(context)->upstream = upstream;
    handover_in(context)->gate = saved[1].detach();
    return {{}, gate_gradient, {}};
  }
};

bool is_gate_of(const at::Tensor& gate, const at::Tensor& input) {
  return gate.is_cpu() && gate.dtype() == input.dtype() &&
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
  const auto handover = c10::make_intrusive<Handover>();
  const at::Tensor gate = excite(Squeeze::apply(input, handover));
  return GateChannels::apply(
      input, gate.to(input.dtype()).expand({input.size(0), input.size(1), 1, 1}), handover);
}

}  // namespace trainer
