#include "ops/simd/product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/tile.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/activation-inl.h"
#include "ops/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

using Strip = std::span<const Row, kTileRows>;

constexpr std::array<std::byte, kMaxPieceSteps * kWord> kPadding{};

struct Tile {
  const Block& block;
  Strip rows;
  /// The bits of the pieces that any of the rows has.
  uint64_t pieces;
  /// The bytes from these left rows to the next strip's.
  int64_t ahead;
  int64_t column;
  float* carried;
};

template <class T, int64_t kVectors>
HWY_INLINE void add_pieces(const Tile& tile, Sums<kTileRows, kVectors>& sums) {
  const Block& block = tile.block;
  const int64_t width = block.right.width;
  const int64_t left_step = block.left_step * kWord;
  const int64_t ahead = tile.ahead;
  const float* right =
      block.right.words + tile.column * block.right.steps + block.first_step * width;
  for (const Piece& piece : block.pieces) {
    const int64_t bytes = piece.depth * int64_t{sizeof(T)};
    if ((tile.pieces & piece.bit) == 0) {
      right += (bytes + kWord - 1) / kWord * width;
      continue;
    }
    Sources<kTileRows> left;
    unrolled<kTileRows>([&](int64_t i) TRAINER_INLINED {
      const Row& row = tile.rows[i];
      left[i] = (row.pieces & piece.bit) != 0
                    ? block.left.as<std::byte>() + (row.left + piece.offset) * int64_t{sizeof(T)}
                    : kPadding.data();
    });
    const int64_t end = bytes / kWord * left_step;
    int64_t at = 0;
    while (at < end) {
      unrolled<kTileRows>([&](int64_t i) TRAINER_INLINED { hwy::Prefetch(left[i] + at + ahead); });
      if (block.later != nullptr) block.later->step();
      const int64_t line_end = std::min(at + kLine / kWord * left_step, end);
      HWY_UNROLL(1)
      for (; at < line_end; at += left_step, right += width)
        add_step<T, uint32_t>(left, at, right, sums);
    }
    if (bytes % kWord != 0) {
      add_step<T, uint16_t>(left, at, right, sums);
      right += width;
    }
  }
}

HWY_NOINLINE void activate_all(Activation activation, Type operands, float* values, int64_t count) {
  with_activation(activation, [=](auto kind) {
    with_type(operands, [=]<class T>(T) {
      HWY_UNROLL(2)
      for (int64_t i = 0; i < count; i += kLanes)
        store(activated_for<kind(), T>(load(values + i)), values + i);
    });
  });
}

template <int64_t kVectors>
HWY_INLINE void finish(const Tile& tile, const Epilogue& epilogue,
                       Sums<kTileRows, kVectors>& sums) {
  const int64_t last = tile.block.right.columns - tile.column - (kVectors - 1) * kLanes;
  const auto count = [&](int64_t j) TRAINER_INLINED { return j + 1 < kVectors ? kLanes : last; };
  std::array<int64_t, kTileRows> starts;
  unrolled<kTileRows>([&](int64_t i)
                          TRAINER_INLINED { starts[i] = tile.rows[i].result + tile.column; });
  const auto store_to = [&](Values target) TRAINER_INLINED {
    with_type(target.type, [&]<class T>(T) TRAINER_INLINED {
      for_each_sum(sums, [&](Vector& sum, int64_t i, int64_t j) TRAINER_INLINED {
        store(sum, target.as<T>() + starts[i] + j * kLanes, count(j));
      });
    });
  };
  if (epilogue.bias != nullptr) {
    for_each_sum(sums, [&](Vector& sum, int64_t, int64_t j) TRAINER_INLINED {
      sum += load(epilogue.bias + tile.column + j * kLanes, count(j));
    });
  }
  if (epilogue.addend) {
    with_type(epilogue.addend.type, [&]<class T>(T) TRAINER_INLINED {
      for_each_sum(sums, [&](Vector& sum, int64_t i, int64_t j) TRAINER_INLINED {
        sum += load(epilogue.addend.as<T>() + starts[i] + j * kLanes, count(j));
      });
    });
  }
  if (epilogue.unactivated) store_to(epilogue.unactivated);
  if (epilogue.activation == Activation::kRelu) {
    for_each_sum(sums, [](Vector& sum, int64_t, int64_t)
                           TRAINER_INLINED { sum = activated<Activation::kRelu>(sum); });
  } else if (epilogue.activation == Activation::kHardSwish) {
    for_each_sum(sums, [](Vector& sum, int64_t, int64_t)
                           TRAINER_INLINED { sum = activated<Activation::kHardSwish>(sum); });
  } else if (epilogue.activation != Activation::kNone) {
    HWY_ALIGN std::array<float, kTileRows * kVectors * kLanes> spilled;
    for_each_sum(sums, [&](Vector& sum, int64_t i, int64_t j)
                           TRAINER_INLINED { store(sum, &spilled[(i * kVectors + j) * kLanes]); });
    activate_all(epilogue.activation, tile.block.right.packing.type, spilled.data(),
                 std::ssize(spilled));
    for_each_sum(sums, [&](Vector& sum, int64_t i, int64_t j)
                           TRAINER_INLINED { sum = load(&spilled[(i * kVectors + j) * kLanes]); });
  }
  store_to(epilogue.result);
}

// Prefetches a tile's cache lines, which then arrive while the tile is summed.
template <int64_t kVectors>
HWY_INLINE void fetch_tile(const Tile& tile, Values values) {
  if (!values) return;
  for (const Row& row : tile.rows) {
    const auto* start = (values + (row.result + tile.column)).as<std::byte>();
    for (int64_t at = 0; at < kVectors * kLanes * size_of(values.type); at += kLine)
      hwy::Prefetch(start + at);
  }
}

template <class T, int64_t kVectors>
HWY_NOINLINE void multiply_tile(const Tile& tile) {
  const Epilogue* epilogue = tile.block.epilogue;
  if (epilogue != nullptr) {
    fetch_tile<kVectors>(tile, epilogue->result);
    fetch_tile<kVectors>(tile, epilogue->addend);
    fetch_tile<kVectors>(tile, epilogue->unactivated);
  }
  Sums<kTileRows, kVectors> sums;
  float* const carried = tile.carried;
  const bool resumes = tile.block.resumes;
  for_each_sum(sums, [&](Vector& sum, int64_t i, int64_t j) TRAINER_INLINED {
    sum = resumes ? load(carried + (i * kVectors + j) * kLanes) : zero();
  });
  add_pieces<T, kVectors>(tile, sums);
  if (epilogue != nullptr) return finish<kVectors>(tile, Epilogue(*epilogue), sums);
  for_each_sum(sums, [&](Vector& sum, int64_t i, int64_t j)
                         TRAINER_INLINED { store(sum, carried + (i * kVectors + j) * kLanes); });
}

template <class T, int64_t kVectors = kPanelVectors>
HWY_INLINE void multiply_columns(const Tile& tile, int64_t columns) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kLanes) return multiply_columns<T, kVectors - 1>(tile, columns);
  }
  multiply_tile<T, kVectors>(tile);
}

// A strip of the left matrix stays in the L1 cache while the panels stream from L2.
void multiply_on_vectors(const Block& block) {
  const int64_t rows = std::ssize(block.rows);
  const Panels& right = block.right;
  float* carried = block.carried;
  if (block.later != nullptr) {
    const int64_t tiles = blocks_of(rows, kTileRows) * blocks_of(right.columns, right.width);
    int64_t steps = 0;
    for (const Piece& piece : block.pieces) steps += right.packing.steps_for(piece.depth);
    block.later->spread_over(tiles * steps / (kLine / kWord));
  }
  std::array<Row, kTileRows> last;  // a repeated row repeats its stores
  for (int64_t first = 0; first < rows; first += kTileRows) {
    const bool is_whole = first + kTileRows <= rows;
    for (int64_t i = 0; !is_whole && i < kTileRows; ++i)
      last[i] = block.rows[std::min(first + i, rows - 1)];
    const Strip strip(is_whole ? &block.rows[first] : last.data(), kTileRows);
    uint64_t pieces = 0;
    for (const Row& row : strip) pieces |= row.pieces;
    const int64_t next = block.rows[std::min(first + kTileRows, rows - 1)].left;
    const int64_t ahead = (next - strip[0].left) * size_of(right.packing.type);
    for (int64_t column = 0; column < right.columns; column += right.width) {
      const Tile tile{block, strip, pieces, ahead, column, carried};
      with_type(right.packing.type, [&]<class T>(T) {
        multiply_columns<T>(tile, std::min(right.width, right.columns - column));
      });
      if (carried != nullptr) carried += kTileRows * right.width;
    }
  }
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(multiply_on_vectors);
void multiply_on_vectors(const Block& block) { HWY_DYNAMIC_DISPATCH(multiply_on_vectors)(block); }

}  // namespace trainer::simd
#endif
