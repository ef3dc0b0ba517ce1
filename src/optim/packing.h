#pragma once

#include <ATen/ATen.h>

#include <vector>

namespace trainer {

/// Dense tensors end to end, each in the order of its memory.
at::Tensor pack(at::TensorList tensors);

/// Views of `packed` with the sizes and strides of `like`.
std::vector<at::Tensor> unpack(const at::Tensor& packed, at::TensorList like);

}  // namespace trainer
