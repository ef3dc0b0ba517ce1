#pragma once

#include <ATen/ATen.h>

#include <memory>
#include <optional>
#include <vector>

#include "trainer/dist/group.h"

namespace trainer {

/// Averages gradients across a group with c10d::Reducer, the engine of Python's
/// DistributedDataParallel: in buckets, while the backward pass is still running.
class DataParallel {
 public:
  /// With a `allreduce_dtype`, gradients travel in that type.
  DataParallel(const Group& group, const std::vector<at::Tensor>& parameters,
               std::optional<at::ScalarType> allreduce_dtype);
  ~DataParallel();

  /// Adds the gradients of `loss` to the parameters'. Communicates only if `average` is set, so
  /// that the inner steps of an accumulation cost no traffic.
  void backward(const at::Tensor& loss, bool average);

 private:
  class Reducer;
  std::unique_ptr<Reducer> reducer_;
};

}  // namespace trainer
