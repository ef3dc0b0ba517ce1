#pragma once

#include "ops/cpu/conv.h"
#include "trainer/ops/conv.h"

namespace trainer {

/// A linear layer counts as a 1x1 convolution of samples with one pixel.
cpu::ConvShape conv_shape(const at::Tensor& input, const at::Tensor& weight,
                          const ConvGeometry& geometry);

/// Whether any of our kernels takes these types and shapes.
bool suits_conv_kernels(const at::Tensor& input, const at::Tensor& weight,
                        const ConvGeometry& geometry);

/// How many neighbouring groups kDirect should take as one, which fills its vectors or tiles.
int64_t groups_to_merge(const cpu::ConvShape& shape);

const cpu::ConvKernels& kernels_of(ConvMethod method);

/// As choose_conv_method(), for a weight that is packed once for many passes.
ConvMethod choose_packed_conv_method(const at::Tensor& input, const at::Tensor& weight,
                                     const ConvGeometry& geometry);

}  // namespace trainer
