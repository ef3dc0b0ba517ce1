#pragma once

#include <ATen/ATen.h>

namespace trainer {

/// Puts `margin` pixels of zeros around maps in host memory. The result is channels-last.
at::Tensor with_zeros_around(const at::Tensor& maps, int64_t margin);

}  // namespace trainer
