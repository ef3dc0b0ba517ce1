#pragma once

#include <ATen/ATen.h>

#include <optional>
#include <vector>

#include "trainer/dist/group.h"

namespace trainer {

/// The gradients of an update's batches and ranks, in one flat tensor that never moves. Unlike
/// DataParallel, it communicates only after the backward pass, which a graph can thus hold.
class GradientSum {
 public:
  /// With a `allreduce_dtype`, gradients travel in that type.
  GradientSum(Group group, std::vector<at::Tensor> parameters,
              std::optional<at::ScalarType> allreduce_dtype);

  /// Moves the parameters' gradients into the sum.
  void add();
  /// Sets the parameters' gradients to the sums, averaged over ranks, until the next begin().
  void finish();
  void begin(bool accumulates);

 private:
  Group group_;
  std::vector<at::Tensor> parameters_;
  bool accumulates_ = false;
  std::optional<at::ScalarType> allreduce_dtype_;
  at::Tensor flat_;
  std::vector<at::Tensor> views_;
};

}  // namespace trainer
