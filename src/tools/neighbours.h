#pragma once

#include <ATen/ATen.h>

namespace trainer {

/// [N, count] each, nearest first. Where there are too few, the index is -1.
struct Neighbours {
  at::Tensor cosines;
  at::Tensor indices;
};

/// Up to this many rows, all pairs are compared.
inline constexpr int64_t kMostComparedInPairs = 8192;

/// Each row's nearest others, among rows of length 1. More rows than the above are clustered, and
/// compared only with those that share one of their three nearest clusters.
Neighbours nearest_neighbours(const at::Tensor& rows, int64_t count);

}  // namespace trainer
