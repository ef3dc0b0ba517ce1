// multiply_block() on Intel's matrix unit. One instruction adds the product of two tiles, each of
// 16 rows of 16 words, to a third. Highway has no operations for it, so those few are in assembly.

#include <utility>

#include "ops/simd/product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/amx.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/activation-inl.h"
#include "ops/simd/amx_left-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3_ZEN4

// The bytes in a row of a panel, or of the sums.
constexpr int64_t kPanelBytes = kAmxPanelWidth * sizeof(float);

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
HWY_INLINE void load_tile(const void* source, int64_t stride) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(source), "r"(stride), "i"(kTile) : "memory");
}

// Loads a tile without displacing what the L1 cache holds.
template <int kTile>
HWY_INLINE void stream_tile(const void* source, int64_t stride) {
  asm volatile("tileloaddt1 (%0,%1), %%tmm%c2" : : "r"(source), "r"(stride), "i"(kTile) : "memory");
}

template <int kTile>
HWY_INLINE void store_tile(void* target, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(target), "r"(stride), "i"(kTile) : "memory");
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

void finish(const Quad& quad, const Epilogue* epilogue) {
  if (epilogue == nullptr || quad.rows.empty()) return;
  with_type(epilogue->result.type, [&]<class T>(T) {
    with_activation(epilogue->activation,
                    [&](auto kind) { finish_quad<kind(), T>(quad, *epilogue); });
  });
}

// The quad before is finished while this one's last products are still under way.
template <bool kTall, bool kWide>
void multiply_quad(const Block& block, const LeftStrip& left, const Quad& quad, const Quad& before,
                   Prefetches& later) {
  const float* const right = block.right.words + quad.column * block.right.steps;
  float* const sums = quad.sums;
  constexpr int64_t kLower = kSide * kStripRows;
  if (block.resumes) {
    load_tile<0>(sums, kPanelBytes);
    if (kWide) load_tile<1>(sums + kSide, kPanelBytes);
    if (kTall) load_tile<2>(sums + kLower, kPanelBytes);
    if (kTall && kWide) load_tile<3>(sums + kLower + kSide, kPanelBytes);
  } else {
    zero_tile<0>();
    zero_tile<1>();
    zero_tile<2>();
    zero_tile<3>();
  }
  int64_t loaded = -1;
  for (const auto& [tiles, offset] : left.steps()) {
    const float* columns = right + offset;
    const bool same = std::exchange(loaded, offset) == offset;
    if (!same) stream_tile<kRight>(columns, kPanelBytes);
    load_tile<kLeft>(tiles[0].start, tiles[0].stride_bytes);
    add_product<0, 0>();
    if (kTall) load_tile<kLeft + 1>(tiles[1].start, tiles[1].stride_bytes);
    if (kTall) add_product<1, 0>();
    if (kWide && !same) stream_tile<kRight + 1>(columns + kSide, kPanelBytes);
    if (kWide) add_product<0, 1>();
    if (kTall && kWide) add_product<1, 1>();
    later.step();
  }
  finish(before, block.epilogue);
  store_tile<0>(sums, kPanelBytes);
  if (kTall) store_tile<2>(sums + kLower, kPanelBytes);
  if (kWide) store_tile<1>(sums + kSide, kPanelBytes);
  if (kTall && kWide) store_tile<3>(sums + kLower + kSide, kPanelBytes);
}

void list_needs(const Block& block, std::span<const Row> rows, Prefetches& later) {
  if (block.left_step == 1 && !block.pieces.empty()) {
    const Piece& last = block.pieces.back();
    for (const Row& row : rows) later.add(block.left + (row.left + last.offset), last.depth);
  }
  if (block.epilogue == nullptr) return;
  for (const Values& values :
       {block.epilogue->result, block.epilogue->addend, block.epilogue->unactivated}) {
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
  Quad before{};
  float* sums = block.carried != nullptr ? block.carried : own_sums.data();
  for (size_t first = 0; first < block.rows.size(); first += kStripRows) {
    const std::span<const Row> rows = strip_at(first);
    left.gather(block, rows);
    const int64_t steps = std::ssize(left.steps()) * blocks_of(right.columns, kAmxPanelWidth);
    Prefetches next_strip;
    if (block.later == nullptr) list_needs(block, strip_at(first + kStripRows), next_strip);
    Prefetches& later = block.later != nullptr ? *block.later : next_strip;
    later.spread_over(block.later != nullptr ? steps * blocks_of(std::ssize(block.rows), kStripRows)
                                             : steps);
    for (int64_t column = 0; column < right.columns; column += kAmxPanelWidth) {
      const Quad quad{sums, rows, column, std::min(kAmxPanelWidth, right.columns - column)};
      const bool wide = quad.columns > kSide;
      if (std::ssize(rows) > kSide) {
        (wide ? multiply_quad<true, true> : multiply_quad<true, false>)(block, left, quad, before,
                                                                        later);
      } else {
        (wide ? multiply_quad<false, true> : multiply_quad<false, false>)(block, left, quad, before,
                                                                          later);
      }
      if (block.carried != nullptr) sums += own_sums.size();
      before = quad;
    }
  }
  finish(before, block.epilogue);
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
