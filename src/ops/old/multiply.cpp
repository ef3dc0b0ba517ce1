// A matrix product in the manner of Goto and van de Geijn. It is here because MKL, which LibTorch
// calls, leaves a quarter of an AMD processor unused.

#include "ops/old/vector.h"

namespace trainer::simd {
namespace {

// A tile's 12 sums, 2 vectors of the right matrix and a value of the left fill the registers.
constexpr int64_t kTileRows = 6;
constexpr int64_t kTileColumns = 2 * kLanes;
// A block of the right matrix stays in the L2 cache while strips of the left pass through L1.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = 256;
constexpr int64_t kBlockRows = 16 * kTileRows;

void transpose(std::array<Vector, kLanes>& v) {
  std::array<Vector, kLanes> pairs;
  std::array<Vector, kLanes> quads;
  for (size_t i = 0; i < kLanes; i += 2) {
    pairs[i] = __builtin_shufflevector(v[i], v[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[i + 1] = __builtin_shufflevector(v[i], v[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (size_t i = 0; i < kLanes; i += 2) {
    const size_t at = i / 4 * 4 + i / 2 % 2;
    quads[i] = __builtin_shufflevector(pairs[at], pairs[at + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    quads[i + 1] = __builtin_shufflevector(pairs[at], pairs[at + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  for (size_t i = 0; i < 4; ++i) {
    v[i] = __builtin_shufflevector(quads[i], quads[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    v[i + 4] = __builtin_shufflevector(quads[i], quads[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

// Lays `source` out as [panel][depth][kWidth], padded with zeros. May write a vector too many.
template <int64_t kWidth>
void pack(Matrix source, int64_t depth, int64_t columns, float* packed) {
  const auto place = [&](int64_t k, int64_t column) {
    return packed + (column / kWidth * depth + k) * kWidth + column % kWidth;
  };
  // Vectors fill the corner [0, deep) x [0, wide), and single values the rest.
  int64_t deep = depth;
  int64_t wide = 0;
  if (source.column_stride == 1) {
    constexpr int64_t kRead = (kWidth + kLanes - 1) / kLanes * kLanes;
    wide = columns < kRead ? 0 : ((columns - kRead) / kWidth + 1) * kWidth;
    // Whole vectors spill into the next step of a narrow panel, so its last step is left out.
    if (kRead != kWidth) --deep;
    for (int64_t top = 0; top < deep; top += 4) {
      for (int64_t column = 0; column < wide; column += kWidth) {
        for (int64_t k = top; k < std::min(top + 4, deep); ++k) {
          __builtin_prefetch(source.at(k + 8, column));
          std::memcpy(place(k, column), source.at(k, column), kRead * sizeof(float));
        }
      }
    }
  } else if constexpr (kWidth % kLanes == 0) {
    deep = depth / kLanes * kLanes;
    wide = columns / kLanes * kLanes;
    for (int64_t column = 0; column < wide; column += kLanes) {
      for (int64_t k = 0; k < deep; k += kLanes) {
        std::array<Vector, kLanes> square;
        for (int64_t i = 0; i < kLanes; ++i) {
          __builtin_prefetch(source.at(k, column + i + kLanes));
          square[i] = load(source.at(k, column + i));
        }
        transpose(square);
        for (int64_t i = 0; i < kLanes; ++i) store(place(k + i, column), square[i]);
      }
    }
  }
  const int64_t padded = blocks_of(columns, kWidth) * kWidth;
  for (int64_t column = deep < depth ? 0 : wide; column < padded; ++column) {
    float* target = place(0, column);
    for (int64_t k = column < wide ? deep : 0; k < depth; ++k)
      target[k * kWidth] = column < columns ? *source.at(k, column) : 0;
  }
}

using Strip = std::array<const float*, kTileRows>;

struct Tile {
  float* result;
  int64_t stride;
  int64_t rows;
  int64_t columns;
  bool accumulate;
  const float* bias;
};

template <int64_t kVectors, int64_t kStep>
[[gnu::always_inline]] inline void multiply_tile(const Strip& strip, const float* panel,
                                                 int64_t depth, const Tile& tile) {
  std::array<std::array<Vector, kVectors>, kTileRows> sums{};
  for (int64_t i = 0; i < kTileRows; ++i)
    __builtin_prefetch(tile.result + i * tile.stride + 2 * kTileColumns, 1);
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 6
    for (int64_t i = 0; i < kTileRows; ++i) {
      const Vector left = splat(strip[i][k * kStep]);
      for (int64_t j = 0; j < kVectors; ++j)
        sums[i][j] += left * load(panel + k * kTileColumns + j * kLanes);
    }
  }
  const bool whole = tile.rows == kTileRows && tile.columns == kVectors * kLanes;
  std::array<float, kTileRows * kTileColumns> spare;
#pragma GCC unroll 6
  for (int64_t i = 0; i < kTileRows; ++i) {
    for (int64_t j = 0; j < kVectors; ++j) {
      float* target =
          (whole ? tile.result + i * tile.stride : &spare[i * kTileColumns]) + j * kLanes;
      Vector value = sums[i][j];
      if (whole && tile.accumulate) value += load(target);
      if (whole && tile.bias != nullptr) value += load(tile.bias + j * kLanes);
      store(target, value);
    }
  }
  for (int64_t i = 0; !whole && i < tile.rows; ++i) {
    for (int64_t j = 0; j < tile.columns; ++j) {
      float& target = tile.result[i * tile.stride + j];
      target = spare[i * kTileColumns + j] + (tile.accumulate ? target : 0) +
               (tile.bias != nullptr ? tile.bias[j] : 0);
    }
  }
}

// A row of tiles. Meanwhile it fetches `next`, the strip after this one, if that is not null.
template <int64_t kStep>
void multiply_strip(const Strip& strip, const Matrix& next, const float* panels, int64_t depth,
                    Tile tile) {
  const int64_t columns = tile.columns;
  const int64_t per_tile = blocks_of(blocks_of(depth, 16), blocks_of(columns, kTileColumns)) * 16;
  int64_t fetched = next.data != nullptr ? 0 : depth;
  for (int64_t column = 0; column < columns; column += kTileColumns) {
    for (const int64_t end = std::min(fetched + per_tile, depth); fetched < end; fetched += 16) {
      for (int64_t i = 0; i < kTileRows; ++i) __builtin_prefetch(next.at(i, fetched), 0, 2);
    }
    tile.columns = std::min(kTileColumns, columns - column);
    if (tile.columns > kLanes) {
      multiply_tile<2, kStep>(strip, panels + column * depth, depth, tile);
    } else {
      multiply_tile<1, kStep>(strip, panels + column * depth, depth, tile);
    }
    tile.result += kTileColumns;
    if (tile.bias != nullptr) tile.bias += kTileColumns;
  }
}

// `p` is one block deep and wide.
void multiply_block(const Product& p) {
  alignas(64) std::array<float, kBlockDepth * kBlockColumns> panels;
  alignas(64) std::array<float, kBlockDepth * kBlockRows + kLanes> strips;
  pack<kTileColumns>(p.right, p.depth, p.columns, panels.data());
  for (int64_t row = 0; row < p.rows; row += kTileRows) {
    const Tile tile{p.result + row * p.result_stride,
                    p.result_stride,
                    std::min(kTileRows, p.rows - row),
                    p.columns,
                    p.accumulate,
                    p.bias};
    Strip strip;
    if (p.left.column_stride == 1) {  // rows can be read where they are
      for (int64_t i = 0; i < kTileRows; ++i)
        strip[i] = p.left.at(std::min(row + i, p.rows - 1), 0);
      const Matrix next{p.left.at(row + kTileRows, 0), p.left.row_stride};
      multiply_strip<1>(strip, next, panels.data(), p.depth, tile);
      continue;
    }
    if (row % kBlockRows == 0) {
      pack<kTileRows>({p.left.at(row, 0), p.left.column_stride}, p.depth,
                      std::min(kBlockRows, p.rows - row), strips.data());
    }
    for (int64_t i = 0; i < kTileRows; ++i) strip[i] = &strips[row % kBlockRows * p.depth + i];
    multiply_strip<kTileRows>(strip, {nullptr, 0}, panels.data(), p.depth, tile);
  }
}

// Part `index` of `parts` of `count` items, cut at multiples of `unit`.
Share aligned_share(int64_t count, int64_t unit, int64_t parts, int64_t index) {
  Share share(blocks_of(count, unit), parts, index);
  share.begin *= unit;
  share.end = std::min(share.end * unit, count);
  return share;
}

Product part_of(const Product& whole, const Share& rows, const Share& columns, const Share& depth) {
  Product part = whole;
  part.rows = rows.size();
  part.columns = columns.size();
  part.depth = depth.size();
  part.left.data = whole.left.at(rows.begin, depth.begin);
  part.right.data = whole.right.at(depth.begin, columns.begin);
  part.result += rows.begin * whole.result_stride + columns.begin;
  part.accumulate = whole.accumulate || depth.begin > 0;
  part.bias = whole.bias != nullptr && depth.begin == 0 ? whole.bias + columns.begin : nullptr;
  return part;
}

}  // namespace

void multiply_on_this_thread(const Product& product) {
  const int64_t across = blocks_of(product.columns, kBlockColumns);
  const int64_t deep = blocks_of(product.depth, kBlockDepth);
  for (int64_t i = 0; i < across * deep; ++i) {
    multiply_block(part_of(product, {product.rows, 1, 0},
                           aligned_share(product.columns, kTileColumns, across, i / deep),
                           aligned_share(product.depth, kLanes, deep, i % deep)));
  }
}

void multiply(const Product& product) {
  const Product& p = product;
  const int64_t threads = omp_get_max_threads();
  const int64_t wanted =
      threads == 1 ? 1 : std::clamp<int64_t>(p.rows * p.columns * p.depth >> 19, 1, 8 * threads);
  // Each task packs its own blocks, so tasks are cut in the ways that repeat this least.
  const auto cuts = [&](int64_t tasks_so_far, int64_t most) {
    return std::clamp<int64_t>(wanted / tasks_so_far, 1, std::max<int64_t>(most, 1));
  };
  int64_t across = blocks_of(p.columns, kBlockColumns);
  int64_t down = cuts(across, p.rows / 384);
  const int64_t deep = cuts(across * down, p.rows * p.columns <= 1 << 18 ? p.depth / 1024 : 1);
  if (across * down * deep < 2 * threads)
    across = std::max(across, cuts(down * deep, p.columns / 64));
  if (across * down * deep < 2 * threads) down = std::max(down, cuts(across * deep, p.rows / 48));

  // Cuts in depth, but for the first, sum into matrices of their own.
  const int64_t area = p.rows * p.columns;
  const Scratch partial((deep - 1) * area);
  in_parallel(across * down * deep, [&](int64_t task) {
    const int64_t layer = task / (across * down);
    Product whole = p;
    if (layer > 0) {
      whole.result = partial.data() + (layer - 1) * area;
      whole.result_stride = p.columns;
    }
    Product part = part_of(whole, aligned_share(p.rows, kTileRows, down, task / across % down),
                           aligned_share(p.columns, kTileColumns, across, task % across),
                           aligned_share(p.depth, kLanes, deep, layer));
    part.accumulate = p.accumulate && layer == 0;
    multiply_on_this_thread(part);
  });
  for_each_item(deep > 1 ? p.rows : 0, [&](int64_t row) {
    for (int64_t layer = 1; layer < deep; ++layer) {
      const float* source = partial.data() + (layer - 1) * area + row * p.columns;
      for (int64_t j = 0; j < p.columns; ++j) p.result[row * p.result_stride + j] += source[j];
    }
  });
}

}  // namespace trainer::simd
