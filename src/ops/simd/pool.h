#pragma once

#include <span>

#include "ops/simd/product.h"

// Max pooling, which remembers each winner by a byte: its tap's place in the kernel.
namespace trainer::simd {

struct PoolTap {
  int64_t offset;
  int32_t index;
};

/// Each row is a pixel of the target, and bit i of its pieces says that tap i is inside the source.
struct PoolRows {
  std::span<const Row> rows;
  std::span<const PoolTap> taps;
  int64_t channels;
  Values source;
  Values target;
  /// The winning taps, in the layout of the pooled map. A forward pass may do without.
  uint8_t* winners;
};

void pool_maxima(const PoolRows& pool);
/// Runs the backward pass, for which `source` is the upstream gradient.
void route_to_winners(const PoolRows& pool);

}  // namespace trainer::simd
