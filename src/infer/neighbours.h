#pragma once

#include <ATen/ATen.h>

namespace trainer {

/// Both tensors are [N, count], nearest first. The index of a missing neighbour is -1.
struct Neighbours {
  at::Tensor cosines;
  at::Tensor indices;
};

/// Up to this many rows, all pairs are compared.
inline constexpr int64_t kMaxComparedInPairs = 8192;

/// Finds each unit-length row's nearest others. Above kMaxComparedInPairs, rows are clustered and
/// compared only with those that share one of their three nearest clusters.
Neighbours nearest_neighbours(const at::Tensor& rows, int64_t count);

}  // namespace trainer
