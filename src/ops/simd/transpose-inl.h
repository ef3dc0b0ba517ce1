#if defined(TRAINER_SIMD_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINER_SIMD_TRANSPOSE_INL_H
#undef TRAINER_SIMD_TRANSPOSE_INL_H
#else
#define TRAINER_SIMD_TRANSPOSE_INL_H
#endif

#include "ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {

using VectorSquare = std::array<Vector, kLanes>;

// Each round is a perfect shuffle, which moves one bit of the row's index into the column's.
HWY_INLINE void transpose(VectorSquare& square) {
  HWY_UNROLL(4)
  for (int64_t round = 1; round < kLanes; round *= 2) {
    const VectorSquare before = square;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      square[2 * i] = hn::InterleaveWholeLower(kFloats, before[i], before[i + kLanes / 2]);
      square[2 * i + 1] = hn::InterleaveWholeUpper(kFloats, before[i], before[i + kLanes / 2]);
    }
  }
}

}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
