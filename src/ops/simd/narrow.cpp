// The products of a mobile network's first layers have few columns and little depth. They get
// taller tiles, and do once for a block what tile.cpp does for each tile. The sums are the same.

#include "ops/simd/product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/narrow.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/activation-inl.h"
#include "ops/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

// As many rows as there are registers for their sums, and for their addresses.
template <size_t kVectors>
constexpr size_t kTallRows = kLanes == 16 && kVectors == 2 ? 8 : 12 / kVectors;
constexpr size_t kShortRows = 4;

template <class T, size_t kRows, size_t kVectors>
HWY_INLINE void sum_strip(const Block& block, const Row* rows, Sums<kRows, kVectors>& sums) {
  constexpr int64_t kWidth = kVectors * kLanes;
  for_each_sum(sums, [](Vector& sum, int64_t, int64_t) TRAINER_INLINED { sum = zero(); });
  const float* right = block.right.words + block.first_step * kWidth;
  // Were these loops allowed to be empty, the compiler would copy all the sums in each step.
  const size_t pieces = block.pieces.size();
  HWY_ASSUME(pieces > 0);
  for (size_t index = 0; index < pieces; ++index) {
    const Piece& piece = block.pieces[index];
    const T* const start = block.left.as<T>() + piece.offset;
    Sources<kRows> left;
    unrolled<kRows>([&](int64_t i) TRAINER_INLINED {
      left[i] = reinterpret_cast<const std::byte*>(start + rows[i].left);
    });
    const int64_t bytes = piece.depth * int64_t{sizeof(T)};
    int64_t at = 0;
    HWY_ASSUME(bytes >= kWord);
    HWY_UNROLL(1)
    for (; at + kWord <= bytes; at += kWord, right += kWidth)
      add_step<T, uint32_t>(left, at, right, sums);
    if (bytes % kWord != 0) {
      add_step<T, uint16_t>(left, at, right, sums);
      right += kWidth;
    }
  }
}

template <class T, size_t kRows, size_t kVectors>
HWY_NOINLINE void multiply_strips(const Block& given, std::span<const Row> all) {
  const Block block = given;

  const Epilogue epilogue = *block.epilogue;
  const int64_t last = block.right.columns - int64_t{kVectors - 1} * kLanes;
  const auto count = [=](size_t j) TRAINER_INLINED { return j + 1 < kVectors ? kLanes : last; };
  std::array<Vector, kVectors> bias;
  unrolled<kVectors>([&](int64_t j) TRAINER_INLINED {
    bias[j] = epilogue.bias != nullptr ? load(epilogue.bias + j * kLanes, count(j)) : splat(-0.0F);
  });
  for (const Row* rows = all.data(); rows < all.data() + all.size(); rows += kRows) {
    if (block.later != nullptr) block.later->step();
    Sums<kRows, kVectors> sums;
    sum_strip<T>(block, rows, sums);
    for_each_sum(sums, [&](Vector& sum, int64_t, int64_t j) TRAINER_INLINED { sum += bias[j]; });
    if (epilogue.addend) {
      for_each_sum(sums, [&](Vector& sum, int64_t i, int64_t j) TRAINER_INLINED {
        sum += load(epilogue.addend.as<T>() + rows[i].result + j * kLanes, count(j));
      });
    }
    with_activation<kLastMobileActivation>(epilogue.activation, [&](auto kind) TRAINER_INLINED {
      for_each_sum(sums, [&](Vector& sum, int64_t, int64_t)
                             TRAINER_INLINED { sum = activated_for<kind(), T>(sum); });
    });
    const auto store_as = [&]<class Result>(Result) TRAINER_INLINED {
      for_each_sum(sums, [&](Vector& sum, int64_t i, int64_t j) TRAINER_INLINED {
        store(sum, epilogue.result.as<Result>() + rows[i].result + j * kLanes, count(j));
      });
    };
    if (epilogue.result.type == Type::kFloat) {
      store_as(float());
    } else {
      store_as(T());
    }
  }
}

template <class T, size_t kVectors>
void multiply_rows(const Block& block) {
  constexpr size_t kRows = kTallRows<kVectors>;
  const size_t tall = block.rows.size() / kRows * kRows;
  if (block.later != nullptr) block.later->spread_over(static_cast<int64_t>(tall / kRows));
  multiply_strips<T, kRows, kVectors>(block, block.rows.first(tall));
  std::array<Row, round_up(kRows, kShortRows)> rest;  // a repeated row repeats its stores
  rest.fill(block.rows.back());
  std::ranges::copy(block.rows.subspan(tall), rest.begin());
  multiply_strips<T, kShortRows, kVectors>(
      block, std::span(rest).first(round_up(std::ssize(block.rows) % int64_t{kRows}, kShortRows)));
}

void multiply_narrow(const Block& block) {
  with_type(block.right.packing.type, [&]<class T>(T) {
    if (block.right.width == kLanes) return multiply_rows<T, 1>(block);
    multiply_rows<T, 2>(block);
  });
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

bool is_narrow(const Block& block) {
  const Panels& right = block.right;
  const Epilogue* epilogue = block.epilogue;
  const int64_t lanes = target().lanes;
  if (right.width > 2 * lanes || round_up(right.columns, lanes) != right.width ||
      epilogue == nullptr || block.resumes || block.left_step != 1 || block.pieces.empty())
    return false;
  const Type type = right.packing.type;
  if (epilogue->unactivated || epilogue->activation > kLastMobileActivation ||
      (epilogue->addend && epilogue->addend.type != type) ||
      (type == Type::kFloat && epilogue->result.type != type))
    return false;
  uint64_t in_all_rows = ~uint64_t{0};
  for (const Row& row : block.rows) in_all_rows &= row.pieces;
  return std::ranges::all_of(block.pieces, [&](const Piece& piece) {
    return (piece.bit & in_all_rows) != 0 && piece.depth > 1;
  });
}

HWY_EXPORT(multiply_narrow);
void multiply_narrow(const Block& block) { HWY_DYNAMIC_DISPATCH(multiply_narrow)(block); }

}  // namespace trainer::simd
#endif
