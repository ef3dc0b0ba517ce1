// Which kernel a convolution takes. The rule looks at shapes, types and the instruction set, and
// never at a clock, so that a run repeats to the bit.

#include "ops/conv_method.h"

#include "ops/cpu/direct.h"
#include "ops/cpu_tensors.h"
#include "ops/fast_kernels.h"
#include "ops/simd/target.h"

namespace trainer {
namespace {

// Winograd's filters cost as much as so many more tiles: to transform, or only to read.
constexpr double kTilesToTransform = 70;
constexpr double kTilesToRead = 20;

bool winograd_pays(const cpu::ConvShape& s, double filter_tiles) {
  if (s.kernel != 3 || s.stride != 1 || s.padding != 1 || s.groups != 1 ||
      simd::Packing::usual(s.type).on_amx)
    return false;
  const int64_t tiles = s.batch * cpu::blocks_of(s.height, 4) * cpu::blocks_of(s.width, 4);
  const auto channels =
      static_cast<double>(2 * s.inputs * s.outputs) / static_cast<double>(s.inputs + s.outputs);
  // Costs are multiplications for each pair of channels. Transforming a tile costs as much as 40
  // more channels.
  const double winograd = 36 * (static_cast<double>(tiles) * (1 + 40 / channels) + filter_tiles);
  const auto direct = static_cast<double>(s.batch * (3 * s.height - 2) * (3 * s.width - 2));
  const bool in_pairs = s.type == simd::Type::kBFloat16 && simd::target().multiplies_bfloat16;
  return winograd < (in_pairs || cpu::packing_of(s).on_amx ? direct / 2 : direct);
}

// From tests/ops/shapes_benchmark.cpp. oneDNN is also a little faster at a stem and at a depthwise
// forward pass, but no faster in a model, where ours take the next layer along.
bool onednn_is_faster(const cpu::ConvShape& s) {
  return s.type == simd::Type::kFloat && s.groups > 1 && s.kernel > 1 && s.inputs / s.groups <= 32;
}

ConvMethod choose_method(const at::Tensor& input, const at::Tensor& weight,
                         const ConvGeometry& geometry, double filter_tiles) {
  using enum ConvMethod;
  if (!uses(FastPath::kConvolution) || !suits_conv_kernels(input, weight, geometry) ||
      (weight.dim() == 4 && !weight.is_contiguous(kPixelMajor))) {
    return kLibTorch;
  }
  const cpu::ConvShape s = conv_shape(input, weight, geometry);
  if (s.groups > 1 && s.groups == s.inputs && s.groups == s.outputs)
    return input.is_contiguous(kPixelMajor) ? kDepthwise : kLibTorch;
  if (s.kernel * s.kernel / s.taps_per_run() > cpu::kMaxSegments || onednn_is_faster(s))
    return kLibTorch;
  if (s.kernel == 1 && s.stride == 1 && s.padding == 0) return kPointwise;
  if (winograd_pays(s, filter_tiles)) return kWinograd;
  return s.out_height() * s.out_width() <= 4 ? kSmallMap : kUnfolded;
}

}  // namespace

cpu::ConvShape conv_shape(const at::Tensor& input, const at::Tensor& weight,
                          const ConvGeometry& geometry) {
  const auto type = product_type(input) == at::kFloat ? simd::Type::kFloat : simd::Type::kBFloat16;
  if (weight.dim() == 2)
    return {type, input.numel() / input.size(-1), 1, 1, input.size(-1), weight.size(0)};
  return {type,           input.size(0),  input.size(2),   input.size(3),    input.size(1),
          weight.size(0), weight.size(2), geometry.stride, geometry.padding, geometry.groups};
}

bool suits_conv_kernels(const at::Tensor& input, const at::Tensor& weight,
                        const ConvGeometry& geometry) {
  if (!suits_simd_kernels(input) || !in_host_floats(weight) || product_type(input) == at::kHalf ||
      weight.numel() == 0 ||
      (weight.dim() == 2 ? input.dim() == 0 : input.dim() != 4 || weight.dim() != 4)) {
    return false;
  }
  // LibTorch explains shapes that do not fit.
  const cpu::ConvShape s = conv_shape(input, weight, geometry);
  return s.inputs == weight.size(1) * s.groups && s.outputs % s.groups == 0 && s.stride > 0 &&
         s.padding >= 0 && (weight.dim() == 2 || s.kernel == weight.size(3)) &&
         std::min(s.height, s.width) + 2 * s.padding >= s.kernel;
}

ConvMethod choose_conv_method(const at::Tensor& input, const at::Tensor& weight,
                              const ConvGeometry& geometry) {
  return choose_method(input, weight, geometry, kTilesToTransform);
}

ConvMethod choose_packed_conv_method(const at::Tensor& input, const at::Tensor& weight,
                                     const ConvGeometry& geometry) {
  return choose_method(input, weight, geometry, kTilesToRead);
}

int64_t groups_to_merge(const cpu::ConvShape& shape) {
  const int64_t width =
      simd::Packing::usual(shape.type).on_amx ? simd::kAmxPanelWidth : simd::target().lanes;
  int64_t count = std::clamp<int64_t>(width * shape.groups / std::max(shape.inputs, shape.outputs),
                                      1, shape.groups);
  while (shape.groups % count != 0) --count;
  return count;
}

const cpu::ConvKernels& kernels_of(ConvMethod method) {
  switch (method) {
    case ConvMethod::kWinograd: return cpu::kWinograd;
    case ConvMethod::kDepthwise: return cpu::kDepthwise;
    default: return cpu::kDirect;
  }
}

}  // namespace trainer
