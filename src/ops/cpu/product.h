#pragma once

#include <vector>

#include "ops/cpu/scratch.h"
#include "ops/cpu/sums.h"
#include "ops/simd/product.h"

// Matrix products, cut into blocks for the caches and the threads. How they are cut never changes
// the order of a sum.
namespace trainer::cpu {

using simd::Epilogue;
using simd::Matrix;
using simd::Packing;
using simd::Panels;
using simd::Row;
using simd::Type;
using simd::Values;

/// The layout of a packed right matrix, as yet without memory.
Panels panels_for(Packing packing, int64_t steps, int64_t columns);
/// The rows of a plain left matrix and its result.
std::vector<Row> rows_at(int64_t count, int64_t left_stride, int64_t result_stride);

/// Panels with memory for a scope.
class ScratchPanels {
 public:
  explicit ScratchPanels(const Panels& layout) : memory_(layout.size()), panels_(layout) {
    panels_.words = memory_.data();
  }
  const Panels& operator*() const { return panels_; }

 private:
  Scratch memory_;
  Panels panels_;
};

/// Where a run of `depth` values begins in a left row, and the matching rows in the right matrix.
struct Segment {
  int64_t left;
  int64_t right;
};
inline constexpr int64_t kMaxSegments = 64;

/// The right matrix of a Product. Each group has its own, and takes the next values of the left
/// rows to the next columns of the result.
struct Factor {
  Matrix matrix;
  /// The packing's element type is that of the left matrix.
  Packing packing;
  int64_t columns;
  int64_t depth;
  std::vector<Segment> segments;
  int64_t groups = 1;
  int64_t group_stride = 0;

  int64_t packed_words() const;
  void pack(float* words) const;
};

struct Product {
  Values left;
  int64_t rows;
  /// Describes some of the rows. Bit i of a row's pieces stands for segment i.
  std::function<void(Range, Row*)> locate;
  Factor right;
  Epilogue epilogue;
  /// What right.pack() wrote. If null, each task packs the block that it needs.
  float* packed = nullptr;
};

void multiply(const Product& product);

/// Multiplies on the calling thread, by a right matrix that is packed in one piece.
void multiply_packed(Values left, std::span<const Row> rows, int64_t depth, const Panels& right,
                     const Epilogue& epilogue, simd::Prefetches* later = nullptr);

/// result[m][n] = the sum over k of left[k][m] * right[k][n], some k at a time, on one thread.
class OuterSum {
 public:
  OuterSum(Packing packing, int64_t rows, int64_t columns, int64_t result_stride,
           int64_t most_depth);

  /// `right` lie side by side, and if they are several, each fills whole panels. The last call
  /// brings the epilogue.
  void add(const Matrix& left, std::span<const Matrix> right, int64_t depth,
           const Epilogue* epilogue, simd::Prefetches* later = nullptr);

 private:
  ScratchPanels left_;
  ScratchPanels right_;
  Scratch sums_;
  std::vector<Row> rows_;
  bool begun_ = false;
};

/// The rows of the transpose of packed panels, which are then a left matrix.
std::vector<Row> columns_as_rows(const Panels& panels, int64_t result_stride);

}  // namespace trainer::cpu
