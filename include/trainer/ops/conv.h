#pragma once

#include <ATen/ATen.h>

namespace trainer {

struct ConvGeometry {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t groups = 1;
};

/// at::conv2d, or small_map_conv2d where that is faster. `bias` may be undefined.
at::Tensor conv2d(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  const ConvGeometry& geometry);

/// An ungrouped, differentiable convolution as matrix products over the batch, which never
/// multiplies by padding. On a 2x2 map, five of a 3x3 kernel's nine taps are padding.
at::Tensor small_map_conv2d(const at::Tensor& input, const at::Tensor& weight,
                            const ConvGeometry& geometry);

}  // namespace trainer
