#pragma once

#include <ATen/ATen.h>

namespace trainer {

/// For mixed images, `own_shares` of each label and the rest of its partner's; else both undefined.
struct Targets {
  /// Classes are int64 [N]. Tags are int8 [N, K], with -1 where unknown, and numbers float64
  /// [N, K], with NaN there.
  at::Tensor labels;
  at::Tensor partner_labels{};
  at::Tensor own_shares{};
};

}  // namespace trainer
