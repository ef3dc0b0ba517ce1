#pragma once

#include <ATen/ATen.h>

// Squeeze-excite's passes over channels-last maps, on whichever device they are. All other tensors
// are [N, C, 1, 1].
namespace trainer {

bool has_gate_passes(const at::Tensor& maps);

at::Tensor average_pixels(const at::Tensor& maps);
/// Sums maps * factors over the pixels, in float32.
at::Tensor sum_products(const at::Tensor& maps, const at::Tensor& factors);
/// maps * gate, plus an equal share of `spread` for each pixel, if that is defined.
at::Tensor scale_pixels(const at::Tensor& maps, const at::Tensor& gate,
                        const at::Tensor& spread = {});

}  // namespace trainer
