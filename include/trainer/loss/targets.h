#pragma once

#include <ATen/ATen.h>

namespace trainer {

/// For mixed images, `own_shares` of each label and the rest of its partner's; else both undefined.
struct Targets {
  at::Tensor labels;
  at::Tensor partner_labels{};
  at::Tensor own_shares{};
};

}  // namespace trainer
