#include "optim/packing.h"

namespace trainer {

at::Tensor pack(at::TensorList tensors) {
  std::vector<at::Tensor> rows;
  rows.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) rows.push_back(tensor.as_strided({tensor.numel()}, {1}));
  return at::cat(rows);
}

std::vector<at::Tensor> unpack(const at::Tensor& packed, at::TensorList like) {
  std::vector<at::Tensor> views;
  int64_t offset = packed.storage_offset();
  for (const at::Tensor& tensor : like) {
    views.push_back(packed.as_strided(tensor.sizes(), tensor.strides(), offset));
    offset += tensor.numel();
  }
  return views;
}

}  // namespace trainer
