#pragma once

#include "ops/simd/product.h"

// A depthwise convolution of a sheet: some rows of a map in float32, with kSheetVectors vectors of
// channels to a pixel, and with zeros for the padding on both sides.
namespace trainer::simd {

inline constexpr int64_t kSheetVectors = 2;
/// A sheet is wide enough for a multiple of this many points. Most maps are such a multiple wide.
inline constexpr int64_t kSheetPoints = 7;

/// One vector of a sheet's channels, and where its result goes.
struct SheetConvolution {
  const float* sheet;
  int64_t height;
  int64_t width;
  int64_t kernel;
  int64_t stride;
  /// The sheet's row under the first tap. Rows outside the sheet are padding.
  int64_t top;
  /// A vector for each tap, and then the bias.
  const float* weights;
  Activation activation;
  int64_t rows;
  int64_t points;
  Values result;
  /// The values from one pixel of the result to the next, and from one row of `sums` to the next.
  int64_t channels;
  /// Unless null, it receives the sum of each row of the result.
  float* sums;
};

constexpr bool has_sheet_kernel(int64_t kernel, int64_t stride, Activation activation) {
  return (kernel == 3 || kernel == 5) && stride <= 2 && activation <= kLastMobileActivation;
}

/// Copies so many channels of each pixel, and adds zeros up to a whole vector.
void copy_to_sheet(Values map, std::span<const Row> pixels, int64_t channels, float* sheet);
void convolve_sheet(const SheetConvolution& convolution);

}  // namespace trainer::simd
