#pragma once

#include <ATen/ATen.h>

namespace trainer {

/// A batch's labels. The partners' labels and own shares are defined only for mixed images.
struct Targets {
  /// Classes are int64 [N]. Tags are int8 [N, K], with -1 where unknown, and numbers float64
  /// [N, K], with NaN there.
  at::Tensor labels;
  at::Tensor partner_labels{};
  at::Tensor own_shares{};
  /// Defined if a teacher's outputs are kept: [N, K], in the user's units.
  at::Tensor teacher_outputs{};
};

}  // namespace trainer
