#pragma once

#include <ATen/ATen.h>

// The two ends of squeeze-excite, with backward passes that go over the maps once.
namespace trainer {

/// Averages [N, C, H, W] over its pixels, to [N, C, 1, 1].
at::Tensor spatial_mean(const at::Tensor& input);

/// Multiplies `input` by `gate`, which is [N, C, 1, 1].
at::Tensor gate_channels(const at::Tensor& input, const at::Tensor& gate);

}  // namespace trainer
