#pragma once

#include "ops/simd/product.h"

// The forward pass of the usual depthwise convolutions, straight from the map. Its sums are in the
// same order as convolve_band()'s.
namespace trainer::simd {

struct DepthwiseRow {
  /// One sample's input.
  Values map;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t kernel;
  int64_t stride;
  /// The input pixel under the first tap of the first point. It may lie in the padding.
  int64_t top;
  int64_t left;
  int64_t points;
  /// At least a vector of the channels.
  int64_t first_channel;
  int64_t end_channel;
  /// Whether the maps are too large to be in a cache already.
  bool looks_ahead;
};

constexpr bool has_row_kernel(int64_t kernel, int64_t stride) {
  return ((kernel == 3 || kernel == 5) && stride <= 2) || (kernel == 7 && stride == 1);
}

/// `weights` is [tap][channel], and the row's first point is at `start`. The epilogue has no addend
/// and no `unactivated`, and its result has the type of the map.
void convolve_row(const DepthwiseRow& row, const float* weights, int64_t start,
                  const Epilogue& epilogue);

}  // namespace trainer::simd
