#pragma once

#include <span>

#include "ops/simd/packing.h"
#include "ops/simd/prefetches.h"
#include "trainer/ops/activation_kind.h"

// The two halves of a matrix product: packing the right matrix, and multiplying by it. The left
// matrix is read where it lies. A step of the sum takes one 32-bit word from each side, which holds
// a float or two bfloat16s.
namespace trainer::simd {

inline constexpr int64_t kZeroRow = INT64_MIN;

struct Matrix {
  Values values;
  /// One of the two strides is 1.
  int64_t row_stride;
  int64_t column_stride = 1;
  /// If not null, where each row starts, or kZeroRow.
  const int64_t* row_offsets = nullptr;

  Matrix transposed() const { return {values, column_stride, row_stride}; }
  Matrix moved(int64_t offset) const {
    return {values + offset, row_stride, column_stride, row_offsets};
  }
};

/// A matrix as words in the order [panel][step][width], with zeros up to whole vectors.
struct Panels {
  float* words;
  Packing packing;
  int64_t steps;
  int64_t columns;
  /// A panel's width is whole vectors, up to the target's panel_width; on AMX, kAmxPanelWidth.
  int64_t width;

  int64_t size() const { return round_up(columns, width) * steps; }
  int64_t offset(int64_t step, int64_t column) const {
    return (column / width * steps + step) * width + column % width;
  }
  /// Returns `count` columns from `first` on, which must begin a panel.
  Panels part(int64_t first, int64_t count) const {
    return {words + first * steps, packing, steps, count, width};
  }
};

/// Puts `depth` rows of `source` into the panels, from `step` on.
void pack(const Matrix& source, int64_t depth, const Panels& panels, int64_t step = 0);

/// result = activation(sum + bias + addend). The three arrays share a layout.
struct Epilogue {
  Values result;
  const float* bias = nullptr;
  /// The addend may alias the result.
  Values addend{};
  Activation activation = Activation::kNone;
  /// If set, it receives the values before the activation.
  Values unactivated{};

  Epilogue from_column(int64_t column) const {
    return {result + column, bias == nullptr ? nullptr : bias + column, addend + column, activation,
            unactivated + column};
  }
};

/// Where a row of the left matrix and of the result begin.
struct Row {
  int64_t left;
  int64_t result;
  /// The bits of the pieces that it has. The others are a convolution's padding, and count as 0.
  uint64_t pieces = 1;
};

/// A run of neighbouring values in each row, such as the channels under one tap of a kernel.
struct Piece {
  int64_t offset;
  int64_t depth;
  uint64_t bit = 1;
};

struct Block {
  /// The left matrix has the packing's type, unless it is panels itself.
  Values left;
  std::span<const Row> rows;
  /// The pieces follow each other in the panels, from `first_step` on.
  std::span<const Piece> pieces;
  Panels right;
  /// Null leaves the sums in `carried`, for another block of this shape to go on from.
  const Epilogue* epilogue;
  /// Holds partial sums between blocks, and needs room for whole tiles.
  float* carried = nullptr;
  bool resumes = false;
  int64_t first_step = 0;
  /// The words between two steps of a left row. If not 1, the rows are the columns of panels.
  int64_t left_step = 1;
  Prefetches* later = nullptr;
};

/// The kernels for mobile networks have the activations up to this one.
inline constexpr Activation kLastMobileActivation = Activation::kHardSwish;

/// Whether it is a whole sum without padding, for one panel of one or two vectors.
bool is_narrow(const Block& block);
void multiply_narrow(const Block& block);
void multiply_on_vectors(const Block& block);
void multiply_on_amx(const Block& block);

inline void multiply_block(const Block& block) {
  if (block.right.packing.on_amx) return multiply_on_amx(block);
  (is_narrow(block) ? multiply_narrow : multiply_on_vectors)(block);
}

}  // namespace trainer::simd
