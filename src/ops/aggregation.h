#pragma once

#include <ATen/ATen.h>

// CoTNet's local aggregation: a depthwise 3x3 convolution whose kernels differ from pixel to pixel.
//
// `values` is [N, C, H, W] and `weights` [N, K * 9, H, W], with each kernel's taps in row-major
// order. Channels and kernels are divided into `groups`; in a group with k kernels, channel c uses
// kernel c mod k. The border is padded with zeros. Both functions are differentiable.

namespace trainer {

/// Uses our CPU or CUDA kernels, unless they are switched off.
at::Tensor local_aggregation(const at::Tensor& values, const at::Tensor& weights, int64_t groups);

at::Tensor local_aggregation_reference(const at::Tensor& values, const at::Tensor& weights,
                                       int64_t groups);

}  // namespace trainer
