#pragma once

#include <span>

#include "ops/simd/product.h"

// Depthwise convolution, a band of rows and a vector of channels at a time. The band is first
// copied out as floats with its padding, so that the loops over taps have no borders or
// conversions.
namespace trainer::simd {

/// The points in a row that are summed together. Eight sums hide the latency of adding.
inline constexpr int64_t kDepthwiseTile = 8;

/// A rectangle of one sample's map, which may reach past its edges.
struct Window {
  Values map;
  int64_t map_height;
  int64_t map_width;
  int64_t top;
  int64_t left;
  int64_t height;
  int64_t width;
};

struct WindowTap {
  /// The tap's distance in pixels from a point's first pixel in the window.
  int64_t offset;
  /// The tap's row in the weights.
  int64_t index;
};

/// Point (y, x) reads the window from pixel step * (y, x) on. The window is wide enough for whole
/// tiles.
struct Band {
  Window window;
  int64_t channels;
  int64_t height;
  int64_t width;
  int64_t step;
  std::span<const WindowTap> taps;
  /// Room for a vector for each pixel of the window and for each point of whole tiles.
  float* scratch;
};

/// Where the points go, from the epilogue's origin.
struct Placement {
  int64_t start;
  int64_t row_stride;
  int64_t column_stride;
};

/// `weights` is [tap][channel].
void convolve_band(const Band& band, const float* weights, const Placement& placement,
                   const Epilogue& epilogue);
/// Adds the band's share of the weights' gradient to sums[tap][channel]. `upstream` has a pixel
/// for each point.
void correlate_band(const Band& band, const Window& upstream, float* sums);

}  // namespace trainer::simd
