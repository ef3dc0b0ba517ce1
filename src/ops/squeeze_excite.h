#pragma once

#include <ATen/ATen.h>

#include <functional>

namespace trainer {

/// gate_channels(input, excite(spatial_mean(input))), whose backward pass writes one map rather
/// than two. What `excite` returns must depend on its argument, differentiably.
at::Tensor squeeze_excite(const at::Tensor& input,
                          const std::function<at::Tensor(const at::Tensor&)>& excite);

}  // namespace trainer
