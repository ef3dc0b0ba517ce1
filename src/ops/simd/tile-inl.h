// A tile of sums in registers, and one step of the product that fills it.
#if defined(TRAINER_SIMD_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINER_SIMD_TILE_INL_H
#undef TRAINER_SIMD_TILE_INL_H
#else
#define TRAINER_SIMD_TILE_INL_H
#endif

#include "ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {

using Words = hn::RebindToUnsigned<Floats>;
template <size_t kRows>
using Sources = std::array<const std::byte*, kRows>;
template <size_t kRows, size_t kVectors>
using Sums = std::array<std::array<Vector, kVectors>, kRows>;

inline constexpr int64_t kWord = 4;

template <size_t kRows, size_t kVectors, class Visit>
HWY_INLINE void for_each_sum(Sums<kRows, kVectors>& sums, const Visit& visit) {
  unrolled<kRows>([&](int64_t i) TRAINER_INLINED {
    unrolled<kVectors>([&](int64_t j) TRAINER_INLINED { visit(sums[i][j], i, j); });
  });
}

// Without an instruction for pairs of bfloat16s, each half of the words takes its own turn.
template <class T>
constexpr int64_t kTurns = sizeof(T) == kWord || HWY_NATIVE_DOT_BF16 ? 1 : 2;

template <class T>
HWY_INLINE Vector operand(Vector words, int64_t turn) {
  if constexpr (kTurns<T> == 1) return words;
  const auto bits = hn::BitCast(Words(), words);
  return hn::BitCast(
      kFloats, turn == 0 ? hn::ShiftLeft<16>(bits) : hn::And(bits, hn::Set(Words(), 0xFFFF0000U)));
}

template <class T>
HWY_INLINE Vector multiply_add(Vector left, Vector right, Vector sum) {
  if constexpr (sizeof(T) != kWord && kTurns<T> == 1) {
    const hn::Repartition<BFloat16, Floats> pairs;
    Vector unused = zero();
    return hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(pairs, left),
                                         hn::BitCast(pairs, right), sum, unused);
  } else {
    return hn::MulAdd(left, right, sum);
  }
}

// `Read` is a word, or the half of one that ends an odd number of bfloat16s.
template <class T, class Read, size_t kRows, size_t kVectors>
HWY_INLINE void add_step(const Sources<kRows>& left, int64_t at, const float* right,
                         Sums<kRows, kVectors>& sums) {
  unrolled<kTurns<T>>([&](int64_t turn) TRAINER_INLINED {
    std::array<Vector, kVectors> row;
    unrolled<kVectors>(
        [&](int64_t j) TRAINER_INLINED { row[j] = operand<T>(load(right + j * kLanes), turn); });
    unrolled<kRows>([&](int64_t i) TRAINER_INLINED {
      Read word;
      hwy::CopyBytes<sizeof word>(left[i] + at, &word);
      const Vector value = operand<T>(hn::BitCast(kFloats, hn::Set(Words(), word)), turn);
      unrolled<kVectors>([&](int64_t j) TRAINER_INLINED {
        sums[i][j] = multiply_add<T>(value, row[j], sums[i][j]);
      });
    });
  });
}

}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
