#pragma once

#include <ATen/ATen.h>

#include "trainer/config/choices.h"
#include "trainer/ops/channel_gate.h"

namespace trainer {

/// A view of [N, C, H, W] as [N, H, W, C], and back.
inline at::Tensor channels_last(const at::Tensor& input) { return input.permute({0, 2, 3, 1}); }
inline at::Tensor channels_first(const at::Tensor& input) { return input.permute({0, 3, 1, 2}); }

inline at::Tensor flatten_pixel(const at::Tensor& input) { return input.flatten(1); }

/// Pools [N, C, H, W] to [N, pooled_width(pool, C), 1, 1].
at::Tensor global_pool(const at::Tensor& input, GlobalPool pool);
int64_t pooled_width(GlobalPool pool, int64_t channels);

}  // namespace trainer
