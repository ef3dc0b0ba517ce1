// multiply_block() on Intel's matrix unit. One instruction adds the product of two tiles, each of
// 16 rows of 16 words, to a third. Highway has no operations for it, so those few are in assembly.

#include "ops/simd/product.h"
#include "ops/cpu/parallel.h" // TUNE

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/amx.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/activation-inl.h"
#include "ops/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3_ZEN4

constexpr int64_t kSide = kAmxSide;
constexpr int64_t kTileWords = kSide * kSide;
constexpr int64_t kStripRows = 2 * kSide;
constexpr hn::Repartition<BFloat16, Floats> kPairs;

// The eight registers: 2x2 tiles of sums, two of the left matrix and two of the right.
constexpr int kLeft = 4;
constexpr int kRight = 6;

struct alignas(kLine) TileShapes {
  uint8_t palette = 1;
  std::array<uint8_t, 15> reserved{};
  std::array<uint16_t, 16> row_bytes{kLine, kLine, kLine, kLine, kLine, kLine, kLine, kLine};
  std::array<uint8_t, 16> rows{kSide, kSide, kSide, kSide, kSide, kSide, kSide, kSide};
};
constexpr TileShapes kShapes;

template <int kTile>
HWY_INLINE void load_tile(const float* source, int64_t stride) {
  asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(source), "r"(stride), "i"(kTile) : "memory");
}

// Without displacing what the L1 cache holds.
template <int kTile>
HWY_INLINE void stream_tile(const float* source, int64_t stride) {
  asm volatile("tileloaddt1 (%0,%1,4), %%tmm%c2" : : "r"(source), "r"(stride), "i"(kTile) : "memory");
}

template <int kTile>
HWY_INLINE void store_tile(float* target, int64_t stride) {  // NOLINT(*-non-const-parameter)
  asm volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "r"(target), "r"(stride), "i"(kTile) : "memory");
}

template <int kTile>
HWY_INLINE void zero_tile() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
}

template <int kDown, int kAcross>
HWY_INLINE void add_product() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
               :
               : "i"(2 * kDown + kAcross), "i"(kLeft + kDown), "i"(kRight + kAcross));
}

// Some rows of the left matrix, copied into tiles: 16 steps of all rows, then the next 16.
struct LeftStrip {
  alignas(kLine) std::array<float, kStripRows * kMostPieceSteps> words;
  /// For each 16 steps, where they begin in the panels.
  std::array<int64_t, kMostPieceSteps / kSide> steps;
  int64_t count;
};

HWY_INLINE void copy_rows(const Block& block, std::span<const Row> rows, const Piece& piece,
                          float* target) {
  const int64_t depth = piece.depth;
  for (const Row& row : rows) {
    const BFloat16* source = block.left.as<BFloat16>() + row.left + piece.offset;
    const int64_t present = (row.pieces & piece.bit) != 0 ? depth : 0;
    float* words = target;
    int64_t k = 0;
    for (; k + 2 * kSide <= present; k += 2 * kSide, words += 2 * kTileWords)
      store(hn::BitCast(kFloats, hn::LoadU(kPairs, source + k)), words);
    for (; k < depth; k += 2 * kSide, words += 2 * kTileWords)
      store(present == 0 ? zero() : hn::BitCast(kFloats, hn::LoadN(kPairs, source + k, depth - k)), words);
    target += kSide;
  }
}

// From packed panels, in which 16 rows lie side by side.
HWY_INLINE void copy_columns(const Block& block, std::span<const Row> rows, int64_t steps,
                             float* target) {
  for (size_t first = 0; first < rows.size(); first += kSide, target += kTileWords) {
    const float* source = (block.left + rows[first].left).as<float>();
    for (int64_t step = 0; step < steps; step += kSide) {
      VectorSquare square;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kSide; ++i) square[i] = load(source + (step + i) * block.left_step);
      transpose(square);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kSide; ++i) store(square[i], target + step * kStripRows + i * kSide);
    }
  }
}

// The tiles of sums, as one matrix.
struct Quad {
  float* sums;
  std::span<const Row> rows;
  int64_t column;
  int64_t columns;
};

template <Activation kKind, class T>
HWY_NOINLINE void finish_quad(Quad quad, Epilogue e) {
  const int64_t rest = std::max<int64_t>(quad.columns - kLanes, 0);
  const float* const bias = e.bias == nullptr ? nullptr : e.bias + quad.column;
  const Vector left_bias = bias == nullptr ? zero() : load(bias, quad.columns);
  const Vector right_bias = bias == nullptr ? zero() : load(bias + kLanes, rest);
  const auto put = [&](Vector left, Vector right, T* target) {
    if constexpr (std::is_same_v<T, BFloat16>) {
      hn::StoreN(hn::OrderedDemote2To(kPairs, left, right), kPairs, target, quad.columns);
    } else {
      store(left, target, quad.columns);
      store(right, target + kLanes, rest);
    }
  };
  const float* sums = quad.sums;
  for (const Row& row : quad.rows) {
    const int64_t at = row.result + quad.column;
    Vector left = load(sums) + left_bias;
    Vector right = load(sums + kLanes) + right_bias;
    sums += kStripRows;
    if (e.addend) {
      left += load(e.addend, at, quad.columns);
      right += load(e.addend, at + kLanes, rest);
    }
    if (e.unactivated) put(left, right, e.unactivated.as<T>() + at);
    put(activated<kKind>(left), activated<kKind>(right), e.result.as<T>() + at);
  }
}

template <bool kTall, bool kWide>
HWY_INLINE void multiply_quad(const LeftStrip& left, const float* right, bool resumes, float* sums,
                              Prefetches& later) {
  constexpr int64_t kLower = kSide * kStripRows;
  if (resumes) {
    load_tile<0>(sums, kStripRows);
    if (kWide) load_tile<1>(sums + kSide, kStripRows);
    if (kTall) load_tile<2>(sums + kLower, kStripRows);
    if (kTall && kWide) load_tile<3>(sums + kLower + kSide, kStripRows);
  } else {
    zero_tile<0>();
    zero_tile<1>();
    zero_tile<2>();
    zero_tile<3>();
  }
  for (int64_t i = 0; i < left.count; ++i) {
    const float* rows = &left.words[2 * i * kTileWords];
    const float* columns = right + left.steps[i] * kAmxPanelWidth;
    stream_tile<kRight>(columns, kAmxPanelWidth);
    load_tile<kLeft>(rows, kSide);
    add_product<0, 0>();
    if (kTall) load_tile<kLeft + 1>(rows + kTileWords, kSide);
    if (kTall) add_product<1, 0>();
    if (kWide) stream_tile<kRight + 1>(columns + kSide, kAmxPanelWidth);
    if (kWide) add_product<0, 1>();
    if (kTall && kWide) add_product<1, 1>();
    later.step();
  }
  store_tile<0>(sums, kStripRows);
  if (kTall) store_tile<2>(sums + kLower, kStripRows);
  if (kWide) store_tile<1>(sums + kSide, kStripRows);
  if (kTall && kWide) store_tile<3>(sums + kLower + kSide, kStripRows);
}

void gather_strip(const Block& block, std::span<const Row> rows, LeftStrip& strip) {
  uint64_t pieces = 0;
  for (const Row& row : rows) pieces |= row.pieces;
  strip.count = 0;
  int64_t step = block.first_step;
  for (const Piece& piece : block.pieces) {
    const int64_t steps = amx_steps_for(piece.depth);
    if ((pieces & piece.bit) != 0) {
      float* const target = strip.words.data() + 2 * strip.count * kTileWords;
      if (block.left_step == 1) {
        copy_rows(block, rows, piece, target);
      } else {
        copy_columns(block, rows, steps, target);
      }
      for (int64_t i = 0; i < steps; i += kSide) strip.steps[strip.count++] = step + i;
    }
    step += steps;
  }
}

void list_needs(const Block& block, std::span<const Row> rows, Prefetches& later) {
  if (block.left_step == 1 && !block.pieces.empty()) {
    const Piece& last = block.pieces.back();
    for (const Row& row : rows) later.add(block.left + (row.left + last.offset), last.depth);
  }
  if (block.epilogue == nullptr) return;
  for (const Values& values : {block.epilogue->result, block.epilogue->addend, block.epilogue->unactivated}) {
    if (!values) continue;
    for (const Row& row : rows) later.add(values + row.result, block.right.columns);
  }
}

void multiply_on_amx(const Block& block) {
  asm volatile("ldtilecfg %0" : : "m"(kShapes));  // oneDNN may have left its own
  const Panels& right = block.right;
  const auto strip_at = [&](size_t first) {
    first = std::min(first, block.rows.size());
    return block.rows.subspan(first, std::min<size_t>(kStripRows, block.rows.size() - first));
  };
  LeftStrip left;
  alignas(kLine) std::array<float, kStripRows * kAmxPanelWidth> own_sums;
  float* sums = block.carried != nullptr ? block.carried : own_sums.data();
  for (size_t first = 0; first < block.rows.size(); first += kStripRows) {
    const std::span<const Row> rows = strip_at(first);
    gather_strip(block, rows, left);
    const int64_t steps = left.count * ((right.columns + kAmxPanelWidth - 1) / kAmxPanelWidth);
    Prefetches next_strip;
    if (tune("AF", 1)) list_needs(block, strip_at(first + kStripRows), next_strip);
    next_strip.spread_over(steps);
    Prefetches& later = block.later != nullptr ? *block.later : next_strip;
    if (block.later != nullptr) later.spread_over(steps * ((std::ssize(block.rows) + kStripRows - 1) / kStripRows));
    for (int64_t column = 0; column < right.columns; column += kAmxPanelWidth) {
      const Quad quad{sums, rows, column, std::min(kAmxPanelWidth, right.columns - column)};
      const float* panel = right.words + column * right.steps;
      if (quad.columns <= kSide) {
        multiply_quad<true, false>(left, panel, block.resumes, sums, later);
      } else if (std::ssize(rows) <= kSide) {
        multiply_quad<false, true>(left, panel, block.resumes, sums, later);
      } else {
        multiply_quad<true, true>(left, panel, block.resumes, sums, later);
      }
      if (block.carried != nullptr) sums += own_sums.size();
      if (block.epilogue == nullptr) continue;
      with_type(block.epilogue->result.type, [&]<class T>(T) {
        with_activation(block.epilogue->activation,
                        [&](auto kind) { finish_quad<kind(), T>(quad, *block.epilogue); });
      });
    }
  }
  asm volatile("tilerelease");  // or each switch of threads would save 8 KiB
}

#else

void multiply_on_amx(const Block& /*block*/) { HWY_ABORT("no AMX with this instruction set"); }

#endif

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(multiply_on_amx);
void multiply_on_amx(const Block& block) { HWY_DYNAMIC_DISPATCH(multiply_on_amx)(block); }

}  // namespace trainer::simd
#endif
