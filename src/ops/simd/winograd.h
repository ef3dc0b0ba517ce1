#pragma once

#include <array>

#include "ops/simd/product.h"

// The transforms of Winograd's F(4x4, 3x3), after Lavin and Gray. With d a 6x6 patch and g a
// filter, a tile of 4x4 outputs is A' [(G g G') * (B' d B)] A: 36 multiplications instead of 144.
namespace trainer::simd {

inline constexpr int64_t kTileSide = 4;
inline constexpr int64_t kPatchSide = 6;
inline constexpr int64_t kPoints = kPatchSide * kPatchSide;

/// What is transformed, by its side. The weight's gradient goes from tiles and patches to filters.
enum class Square : uint8_t { kFilter = 3, kTile = kTileSide, kPatch = kPatchSide };

/// Where each pixel of a square begins, row by row.
using Pixels = std::array<int64_t, kPoints>;
inline constexpr int64_t kOutside = -1;

/// One row in each of 36 matrices of floats, which have room for whole vectors.
struct SpectrumRow {
  float* data;
  int64_t point_stride;
  /// The row goes on by `panel_stride` after each `width` channels.
  int64_t width;
  int64_t panel_stride = 0;
};

/// Transforms a square into the Winograd domain. Pixels at kOutside count as 0.
void analyze(Square square, Values maps, const Pixels& pixels, int64_t channels,
             const SpectrumRow& spectrum);
/// Transforms a contiguous row back to a tile or a filter. Pixels at kOutside are dropped.
void synthesize(Square square, const SpectrumRow& spectrum, int64_t channels, const Pixels& pixels,
                const Epilogue& epilogue);

}  // namespace trainer::simd
