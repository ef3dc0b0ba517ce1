#include "ops/simd/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

// Calls visit(offset, channel, channels left) for each vector, in the order of memory.
template <class Visit>
HWY_INLINE void for_each_vector(Rows rows, const Visit& visit) {
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t c = 0; c < rows.channels; c += kLanes)
      visit(row * rows.channels + c, c, rows.channels - c);
  }
}

void undo_activation(Rows rows, Activation activation, Values unactivated, Values upstream,
                     Values result, float* sums) {
  with_activation(activation, [=](auto kind) {
    for_each_vector(rows, [=](int64_t at, int64_t c, int64_t count) {
      Vector gradient = load_streaming(upstream, at, count);
      if constexpr (kind() != Activation::kNone)
        gradient = before_activation<kind()>(load_streaming(unactivated, at, count), gradient);
      if (result) store_streaming(gradient, result, at, count);
      if (sums != nullptr) store(load(sums + c, count) + gradient, sums + c, count);
    });
  });
}

void add_rows(Rows rows, Values input, Values factors, float* sums) {
  for_each_vector(rows, [=](int64_t at, int64_t c, int64_t count) {
    const Vector factor = factors ? load_streaming(factors, at, count) : splat(1);
    store(hn::MulAdd(load_streaming(input, at, count), factor, load(sums + c, count)), sums + c,
          count);
  });
}

void scale_rows(Rows rows, Values input, const float* scales, const float* shifts, Values result) {
  for_each_vector(rows, [=](int64_t at, int64_t c, int64_t count) {
    const Vector shift = shifts != nullptr ? load(shifts + c, count) : zero();
    store_streaming(hn::MulAdd(load_streaming(input, at, count), load(scales + c, count), shift),
                    result, at, count);
  });
}

void scale_cached_rows(Rows rows, const float* scales, Values map) {
  with_type(map.type, [=]<class T>(T) {
    for_each_vector(rows, [=](int64_t at, int64_t c, int64_t) {
      store(load(map.as<T>() + at) * load(scales + c), map.as<T>() + at);
    });
  });
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(undo_activation);
void undo_activation(Rows rows, Activation activation, Values unactivated, Values upstream,
                     Values result, float* sums) {
  HWY_DYNAMIC_DISPATCH(undo_activation)(rows, activation, unactivated, upstream, result, sums);
}

HWY_EXPORT(add_rows);
void add_rows(Rows rows, Values input, Values factors, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_rows)(rows, input, factors, sums);
}

HWY_EXPORT(scale_rows);
void scale_rows(Rows rows, Values input, const float* scales, const float* shifts, Values result) {
  HWY_DYNAMIC_DISPATCH(scale_rows)(rows, input, scales, shifts, result);
}

HWY_EXPORT(scale_cached_rows);
void scale_cached_rows(Rows rows, const float* scales, Values map) {
  HWY_DYNAMIC_DISPATCH(scale_cached_rows)(rows, scales, map);
}

}  // namespace trainer::simd
#endif
