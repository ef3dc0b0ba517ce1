#pragma once

#include <ATen/ATen.h>

namespace trainer {

/// at::max_pool2d(input, 3, 2, 1), which on a CPU keeps one byte for each output rather than eight
/// and the input.
at::Tensor max_pool_3x3_stride_2(const at::Tensor& input);

}  // namespace trainer
