#include "trainer/ops/conv.h"

#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/old/kernels.h"
#include "ops/small_map_conv.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Below and above these, as measured, another method is as fast.
constexpr int64_t kMostSmallMapPixels = 4;
constexpr int64_t kSmallestSmallMapBatch = 8;
constexpr int64_t kFewestWinogradChannels = 16;
constexpr int64_t kFewestWinogradPixels = 512;

simd::ConvShape conv_shape(const at::Tensor& input, const at::Tensor& weight,
                           const ConvGeometry& geometry) {
  return {input.size(0),  input.size(2),  input.size(3),   input.size(1),
          weight.size(0), weight.size(2), geometry.stride, geometry.padding};
}

const simd::ConvKernels& kernels_of(int64_t method) {
  switch (static_cast<ConvMethod>(method)) {
    case ConvMethod::kPointwise: return simd::kPointwise;
    case ConvMethod::kWinograd: return simd::kWinograd;
    case ConvMethod::kDepthwise: return simd::kDepthwise;
    default: return simd::kUnfolded;
  }
}

bool computes_in_host_floats(const at::Tensor& input) {
  return uses(FastPath::kConvolution) && input.is_cpu() && input.scalar_type() == at::kFloat &&
         input.numel() > 0 && !at::autocast::is_autocast_enabled(at::kCPU);
}

struct SimdConv : torch::autograd::Function<SimdConv> {
  static constexpr auto kLayout = at::MemoryFormat::ChannelsLast;

  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                            const ConvGeometry& geometry, int64_t method) {
    context->save_for_backward({input, weight});
    context->saved_data["how"] =
        std::vector<int64_t>{geometry.stride, geometry.padding, method, bias ? 1 : 0};
    const simd::ConvShape shape = conv_shape(input, weight, geometry);
    at::Tensor output =
        at::empty({shape.batch, shape.outputs, shape.out_height(), shape.out_width()},
                  input.options(), kLayout);
    kernels_of(method).forward(shape, input.data_ptr<float>(), weight.data_ptr<float>(),
                               bias ? bias->data_ptr<float>() : nullptr, output.data_ptr<float>());
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const std::vector<int64_t> how = context->saved_data["how"].toIntVector();
    const simd::ConvShape shape = conv_shape(saved[0], saved[1], {how[0], how[1]});
    const simd::ConvKernels& kernels = kernels_of(how[2]);
    const at::Tensor upstream = gradients[0].contiguous(kLayout);
    variable_list results(5);
    for (const size_t i : {1, 0}) {
      if (!context->needs_input_grad(i)) continue;
      results[i] = at::empty_like(saved[i]);
      (i == 0 ? kernels.input_gradient : kernels.weight_gradient)(shape, upstream.data_ptr<float>(),
                                                                  saved[1 - i].data_ptr<float>(),
                                                                  results[i].data_ptr<float>());
    }
    if (how[3] != 0 && context->needs_input_grad(2))
      results[2] = upstream.permute({0, 2, 3, 1}).flatten(0, 2).sum(0);
    return results;
  }
};

}  // namespace

ConvMethod choose_conv_method(const at::Tensor& input, const at::Tensor& weight,
                              const ConvGeometry& geometry) {
  using enum ConvMethod;
  if (!computes_in_host_floats(input) || !weight.is_contiguous(SimdConv::kLayout)) return kLibTorch;
  const simd::ConvShape s = conv_shape(input, weight, geometry);
  // LibTorch explains shapes that do not fit.
  if (s.inputs != weight.size(1) * geometry.groups || s.kernel != weight.size(3) ||
      std::min(s.height, s.width) + 2 * s.padding < s.kernel) {
    return kLibTorch;
  }
  if (geometry.groups > 1) {
    const bool depthwise = geometry.groups == s.inputs && s.outputs == s.inputs &&
                           s.kernel <= simd::kLargestDepthwise && suits_simd_kernels(input);
    return depthwise && input.is_contiguous(SimdConv::kLayout) ? kDepthwise : kLibTorch;
  }
  const bool pointwise = s.kernel == 1 && s.stride == 1 && s.padding == 0;
  if (pointwise && has_simd_products() && input.is_contiguous(SimdConv::kLayout)) return kPointwise;
  if (s.batch >= kSmallestSmallMapBatch && s.out_height() * s.out_width() <= kMostSmallMapPixels)
    return kSmallMap;
  if (!has_simd_products()) return kLibTorch;
  const bool winograd = s.kernel == 3 && s.stride == 1 && s.padding == 1 &&
                        s.inputs % simd::kLanes + s.outputs % simd::kLanes == 0 &&
                        std::min(s.inputs, s.outputs) >= kFewestWinogradChannels &&
                        s.batch * s.height * s.width >= kFewestWinogradPixels;
  return winograd ? kWinograd : kUnfolded;
}

at::Tensor conv2d(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  const ConvGeometry& geometry, std::optional<ConvMethod> method) {
  if (!method) method = choose_conv_method(input, weight, geometry);
  if (method == ConvMethod::kLibTorch)
    return at::conv2d(input, weight, bias, geometry.stride, geometry.padding, 1, geometry.groups);
  if (method == ConvMethod::kSmallMap) {
    const at::Tensor output = small_map_conv2d(input, weight, geometry);
    return bias.defined() ? output + bias.view({-1, 1, 1}) : output;
  }
  return SimdConv::apply(input.contiguous(SimdConv::kLayout), weight.contiguous(SimdConv::kLayout),
                         bias.defined() ? std::optional(bias.contiguous()) : std::nullopt, geometry,
                         static_cast<int64_t>(*method));
}

at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
  if (!computes_in_host_floats(input) || !has_simd_products() || input.size(-1) != weight.size(1))
    return at::linear(input, weight, bias);
  std::vector<int64_t> sizes = input.sizes().vec();
  sizes.back() = weight.size(0);
  return conv2d(input.reshape({-1, weight.size(1), 1, 1}), weight.unsqueeze(2).unsqueeze(3), bias,
                {}, ConvMethod::kPointwise)
      .view(sizes);
}

}  // namespace trainer
