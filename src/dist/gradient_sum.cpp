#include "dist/gradient_sum.h"

namespace trainer {

GradientSum::GradientSum(Group group, std::vector<at::Tensor> parameters,
                         std::optional<at::ScalarType> allreduce_dtype)
    : group_(std::move(group)),
      parameters_(std::move(parameters)),

      allreduce_dtype_(allreduce_dtype) {
  // LibTorch's kernels for lists move 16 bytes at a time only from such a boundary.
  const auto room = [](const at::Tensor& parameter) { return (parameter.numel() + 3) / 4 * 4; };
  int64_t length = 0;
  for (const at::Tensor& parameter : parameters_) length += room(parameter);
  flat_ = at::zeros({length}, parameters_.at(0).options());
  int64_t offset = 0;
  for (const at::Tensor& parameter : parameters_) {
    views_.push_back(flat_.as_strided(parameter.sizes(), parameter.strides(), offset));
    offset += room(parameter);
  }
}

void GradientSum::begin(bool accumulates) {
  accumulates_ = accumulates;
  if (accumulates_) flat_.zero_();
}

void GradientSum::add() {
  std::vector<at::Tensor> gradients;
  gradients.reserve(parameters_.size());
  for (at::Tensor& parameter : parameters_)
    gradients.push_back(std::exchange(parameter.mutable_grad(), {}));
  if (accumulates_) {
    at::_foreach_add_(views_, gradients);
  } else {
    at::_foreach_copy_(views_, gradients);
  }
}

void GradientSum::finish() {
  if (group_.size() > 1) {
    // Dividing first keeps the sum inside float16's range.
    const at::Tensor sent =
        flat_.div_(group_.size()).to(allreduce_dtype_.value_or(flat_.scalar_type()));
    group_.sum(sent);
    flat_.copy_(sent);
  }
  for (size_t i = 0; i < views_.size(); ++i) parameters_[i].mutable_grad() = views_[i];
}

}  // namespace trainer
