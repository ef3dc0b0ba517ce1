#pragma once

#include "ops/cpu/product.h"

// Convolutions on raw, channels-last memory. Weights and their gradients are float32, in the order
// [outputs][kernel][kernel][inputs of a group].
namespace trainer::cpu {

struct ConvShape {
  /// The element type of the input and of the upstream gradient.
  Type type;
  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t inputs;
  int64_t outputs;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t groups = 1;

  int64_t out_height() const { return (height + 2 * padding - kernel) / stride + 1; }
  int64_t out_width() const { return (width + 2 * padding - kernel) / stride + 1; }
  int64_t out_pixels() const { return batch * out_height() * out_width(); }
  /// Without padding or groups, a whole row of the kernel covers neighbouring values.
  int64_t taps_per_run() const { return padding == 0 && groups == 1 ? kernel : 1; }
};

/// The forward and backward kernels of one convolution algorithm.
struct ConvKernels {
  /// The size of the weight in the layout that forward() works with.
  int64_t (*packed_words)(const ConvShape&);
  void (*pack)(const ConvShape&, float* weight, float* packed);
  /// Reads `packed` unless that is null, and else `weight`.
  void (*forward)(const ConvShape&, Values input, float* weight, float* packed, const Epilogue&);
  void (*input_gradient)(const ConvShape&, Values upstream, float* weight, const Epilogue&);
  void (*weight_gradient)(const ConvShape&, Values upstream, Values input, float* gradient);
};

/// Matrix products that read their rows straight from the maps, and skip the padding. The kernel
/// has at most kMaxSegments taps.
extern const ConvKernels kDirect;
/// Needs a 3x3 kernel, stride 1, padding 1 and no groups. It computes in float32 for either type.
extern const ConvKernels kWinograd;
/// Needs as many groups as channels.
extern const ConvKernels kDepthwise;

}  // namespace trainer::cpu
