// Vectors of floats, and moving them to and from memory of either type. Like every -inl.h file,
// this is included once for each instruction set.
#if defined(TRAINER_SIMD_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINER_SIMD_VECTOR_INL_H
#undef TRAINER_SIMD_VECTOR_INL_H
#else
#define TRAINER_SIMD_VECTOR_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/simd/values.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using BFloat16 = hwy::bfloat16_t;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr hn::Rebind<BFloat16, Floats> kHalves;
inline constexpr int64_t kLanes = HWY_MAX_LANES_D(Floats);

// Six rows of these sums, a row of the right matrix and a value of the left fit the registers:
// 29 of AVX-512's 32, and 15 of AVX2's 16.
inline constexpr int64_t kPanelVectors = kLanes == 16 ? 4 : 2;
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vector zero() { return hn::Zero(kFloats); }
HWY_INLINE float sum_of(Vector vector) { return hn::ReduceSum(kFloats, vector); }
/// The first `count` lanes, and `rest` in the others.
HWY_INLINE Vector first_of(Vector vector, int64_t count, float rest = 0) {
  if (HWY_LIKELY(count >= kLanes)) return vector;
  return hn::IfThenElse(hn::FirstN(kFloats, count), vector, splat(rest));
}

// With a `count` below kLanes, these touch only that many values, and the other lanes read as 0.

HWY_INLINE Vector load(const float* source, int64_t count = kLanes) {
  return HWY_LIKELY(count >= kLanes) ? hn::LoadU(kFloats, source)
                                     : hn::LoadN(kFloats, source, count);
}

HWY_INLINE Vector load(const BFloat16* source, int64_t count = kLanes) {
  return hn::PromoteTo(kFloats, HWY_LIKELY(count >= kLanes) ? hn::LoadU(kHalves, source)
                                                            : hn::LoadN(kHalves, source, count));
}

HWY_INLINE Vector load(Values source, int64_t at, int64_t count = kLanes) {
  return source.type == Type::kFloat ? load(source.as<float>() + at, count)
                                     : load(source.as<BFloat16>() + at, count);
}

HWY_INLINE void store(Vector vector, float* target, int64_t count = kLanes) {
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(vector, kFloats, target);
  hn::StoreN(vector, kFloats, target, count);
}

HWY_INLINE void store(Vector vector, BFloat16* target, int64_t count = kLanes) {
  const auto rounded = hn::DemoteTo(kHalves, vector);
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(rounded, kHalves, target);
  hn::StoreN(rounded, kHalves, target, count);
}

HWY_INLINE void store(Vector vector, Values target, int64_t at, int64_t count = kLanes) {
  if (target.type == Type::kFloat) return store(vector, target.as<float>() + at, count);
  store(vector, target.as<BFloat16>() + at, count);
}

// For passes in the order of memory. They also ask for what lies a page further on, as the
// processor's own guesses stop at pages' ends.
inline constexpr int64_t kPage = 4096;

HWY_INLINE Vector load_streaming(Values source, int64_t at, int64_t count) {
  hwy::Prefetch(source.as<char>() + at * size_of(source.type) + kPage);
  return load(source, at, count);
}

HWY_INLINE void store_streaming(Vector vector, Values target, int64_t at, int64_t count) {
  hwy::Prefetch(target.as<char>() + at * size_of(target.type) + kPage);
  store(vector, target, at, count);
}

/// Term 0, 1 or 2 of three bfloat16s that add up to `value`, each much smaller than the one before.
HWY_INLINE Vector term_of(Vector value, int64_t term) {
  const hn::RebindToUnsigned<Floats> bits;
  const auto rounded = [&](Vector v) {
    return hn::BitCast(kFloats,
                       (hn::BitCast(bits, v) + hn::Set(bits, 0x8000)) & hn::Set(bits, 0xFFFF0000));
  };
  for (int64_t i = 0; i < term; ++i) value -= rounded(value);
  return term < 2 ? rounded(value) : value;
}

/// Sums stay in registers only if every index into them is a constant.
template <int64_t kCount, class Visit>
HWY_INLINE void unrolled(const Visit& visit) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(visit);
    visit(kCount - 1);
  }
}

#define TRAINER_INLINED __attribute__((always_inline))

/// Calls use(T()) with the C++ type that stands for `type`.
template <class Use>
HWY_INLINE void with_type(Type type, const Use& use) {
  if (type == Type::kFloat) return use(float());
  use(BFloat16());
}

}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
