#pragma once

#include <ATen/ATen.h>

#include "trainer/dist/group.h"

namespace trainer {

struct RunningStatistics {
  at::Tensor mean;
  at::Tensor variance;
  double momentum = 0.1;
};

/// Training-mode batch normalisation over the batches of all ranks, which must be of one size.
/// Differentiable; updates `running`.
at::Tensor sync_batch_norm(const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor& bias, const RunningStatistics& running, double eps,
                           const Group& group);

}  // namespace trainer
