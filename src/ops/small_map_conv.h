#pragma once

#include "trainer/ops/conv.h"

namespace trainer {

/// An ungrouped, differentiable convolution as matrix products over the batch, which never
/// multiplies by padding. On a 2x2 map, five of a 3x3 kernel's nine taps are padding.
at::Tensor small_map_conv2d(const at::Tensor& input, const at::Tensor& weight,
                            const ConvGeometry& geometry);

}  // namespace trainer
