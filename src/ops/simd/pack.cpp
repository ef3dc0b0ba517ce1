#include "ops/simd/product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/pack.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToUnsigned<Floats>;

// Besides float and BFloat16, what values are packed as: three bfloat16s for each float.
struct Terms {};

template <class Packed>
constexpr int64_t kPerWord = std::is_same_v<Packed, float> ? 1 : 2;

// Packs the high 16 bits of two floats into one word, as a pair of bfloat16s.
HWY_INLINE Vector paired(Vector first, Vector second) {
  return hn::BitCast(kFloats, hn::ShiftRight<16>(hn::BitCast(Words(), first)) |
                                  (hn::BitCast(Words(), second) & hn::Set(Words(), 0xFFFF0000)));
}

// Stores one step, from its one or two rows.
template <class Packed, class T>
HWY_INLINE void put_step(Vector first, Vector second, float* target, int64_t term_stride) {
  if constexpr (std::is_same_v<Packed, float>) {
    store(first, target);
  } else if constexpr (std::is_same_v<Packed, Terms>) {
    HWY_UNROLL(3)
    for (int64_t term = 0; term < 3; ++term)
      store(paired(term_of(first, term), term_of(second, term)), target + term * term_stride);
  } else if constexpr (std::is_same_v<T, float>) {
    const auto rounded = [](Vector v) { return hn::PromoteTo(kFloats, hn::DemoteTo(kHalves, v)); };
    store(paired(rounded(first), rounded(second)), target);
  } else {
    store(paired(first, second), target);
  }
}

// A vector of words from `count` neighbouring values.
template <class Packed, class T>
HWY_INLINE Vector words_along(const T* source, int64_t count) {
  const hn::Repartition<BFloat16, Floats> pairs;
  if constexpr (std::is_same_v<Packed, float>) {
    return load(source, count);
  } else if constexpr (std::is_same_v<T, float>) {
    const Vector upper = count > kLanes ? load(source + kLanes, count - kLanes) : zero();
    return hn::BitCast(kFloats, hn::OrderedDemote2To(pairs, load(source, count), upper));
  } else {
    return hn::BitCast(
        kFloats, count >= 2 * kLanes ? hn::LoadU(pairs, source) : hn::LoadN(pairs, source, count));
  }
}

// `steps` are those of one term, and `first` is where the first of them goes.
template <class Packed, class T>
void pack_columns(const Matrix& source, int64_t depth, Panels panels, int64_t first,
                  int64_t steps) {
  constexpr bool kSplits = std::is_same_v<Packed, Terms>;  // after transposing floats
  using Transposed = std::conditional_t<kSplits, float, Packed>;
  constexpr int64_t kRun = kLanes * kPerWord<Transposed>;
  const int64_t stride = source.column_stride;
  for (int64_t column = 0; column < panels.columns; column += kLanes) {
    const T* const start = source.values.as<T>() + column * stride;
    float* const target = panels.words + panels.offset(first, column);
    for (int64_t k = 0; k < steps * kPerWord<Packed>; k += kRun) {
      VectorSquare square;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) {
        const T* values = start + i * stride + k;
        for (int64_t at = 0; at < kRun; at += kLine / int64_t{sizeof(T)})
          hwy::Prefetch(values + kLanes * stride + at);
        square[i] = column + i < panels.columns && k < depth
                        ? words_along<Transposed>(values, depth - k)
                        : zero();
      }
      transpose(square);
      const int64_t step = k / kPerWord<Packed>;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kRun / kPerWord<Packed>; ++i) {
        float* const row = target + (step + i) * panels.width;
        if constexpr (kSplits) {
          put_step<Terms, T>(square[2 * i], square[2 * i + 1], row, steps * panels.width);
        } else if (step + i < steps) {
          store(square[i], row);
        }
      }
    }
  }
}

template <class Packed, class T>
void pack_rows(Matrix source, int64_t depth, Panels panels, int64_t first, int64_t steps) {
  constexpr int64_t kRowsAhead = 8;
  // Null stands for zeros.
  const auto row = [&](int64_t k) -> const T* {
    if (k >= depth) return nullptr;
    const int64_t start =
        source.row_offsets != nullptr ? source.row_offsets[k] : k * source.row_stride;
    return start == kZeroRow ? nullptr : source.values.as<T>() + start;
  };
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t k = step * kPerWord<Packed>;
    const std::array rows{row(k), row(k + 1)};
    const std::array later{row(k + kRowsAhead), row(k + kRowsAhead + 1)};
    float* target = panels.words + (first + step) * panels.width;
    for (int64_t start = 0; start < panels.columns; start += panels.width) {
      const int64_t end = std::min(start + panels.width, panels.columns);
      for (int64_t column = start; column < end; column += kLanes) {
        std::array values{zero(), zero()};
        for (int64_t i = 0; i < kPerWord<Packed>; ++i) {
          if (later[i] != nullptr) hwy::Prefetch(later[i] + column);
          if (rows[i] != nullptr) values[i] = load(rows[i] + column, end - column);
        }
        put_step<Packed, T>(values[0], values[1], target + column - start, steps * panels.width);
      }
      target += panels.steps * panels.width;
    }
  }
}

template <class Packed, class T>
void pack_as(const Matrix& source, int64_t depth, const Panels& panels, int64_t first) {
  const int64_t steps = panels.packing.steps_for(depth) / panels.packing.terms();
  if (source.column_stride == 1) return pack_rows<Packed, T>(source, depth, panels, first, steps);
  pack_columns<Packed, T>(source, depth, panels, first, steps);
}

void pack(const Matrix& source, int64_t depth, const Panels& panels, int64_t step) {
  if (panels.packing.terms() > 1) return pack_as<Terms, float>(source, depth, panels, step);
  with_type(panels.packing.type, [&]<class Packed>(Packed) {
    with_type(source.values.type,
              [&]<class T>(T) { pack_as<Packed, T>(source, depth, panels, step); });
  });
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(pack);
void pack(const Matrix& source, int64_t depth, const Panels& panels, int64_t step) {
  HWY_DYNAMIC_DISPATCH(pack)(source, depth, panels, step);
}

}  // namespace trainer::simd
#endif
