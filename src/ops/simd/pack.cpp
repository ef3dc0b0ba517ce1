#include "ops/simd/product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/pack.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToUnsigned<Floats>;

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

template <class Packed, class T>
void pack_columns(const Matrix& source, int64_t depth, Panels panels, int64_t first_step) {
  constexpr int64_t kPerWord = std::is_same_v<Packed, float> ? 1 : 2;
  const int64_t steps = steps_for(depth, panels.type);
  const int64_t stride = source.column_stride;
  for (int64_t column = 0; column < panels.columns; column += kLanes) {
    const T* const start = source.values.as<T>() + column * stride;
    float* const target = panels.words + panels.offset(first_step, column);
    for (int64_t step = 0; step < steps; step += kLanes) {
      const int64_t k = step * kPerWord;
      VectorSquare square;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) {
        const T* values = start + i * stride + k;
        for (int64_t at = 0; at < kLanes * kPerWord; at += kLine / int64_t{sizeof(T)})
          hwy::Prefetch(values + kLanes * stride + at);
        square[i] = column + i < panels.columns ? words_along<Packed>(values, depth - k) : zero();
      }
      transpose(square);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) {
        if (step + i < steps) store(square[i], target + (step + i) * panels.width);
      }
    }
  }
}

// As bfloat16s in the low half of each word.
template <class T>
HWY_INLINE hn::Vec<Words> halves(const T* source, int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    const auto rounded = hn::DemoteTo(kHalves, load(source, count));
    return hn::PromoteTo(Words(), hn::BitCast(hn::Rebind<uint16_t, Floats>(), rounded));
  } else {
    return hn::ShiftRight<16>(hn::BitCast(Words(), load(source, count)));
  }
}

// A vector of words from one row, or from a pair of them. Null stands for zeros.
template <class Packed, class T>
HWY_INLINE Vector words_across(const T* first, const T* second, int64_t column, int64_t count) {
  if constexpr (std::is_same_v<Packed, float>) {
    return first == nullptr ? zero() : load(first + column, count);
  } else {
    auto words = first == nullptr ? hn::Zero(Words()) : halves(first + column, count);
    if (second != nullptr) words |= hn::ShiftLeft<16>(halves(second + column, count));
    return hn::BitCast(kFloats, words);
  }
}

template <class Packed, class T>
void pack_rows(Matrix source, int64_t depth, Panels panels, int64_t first_step) {
  constexpr int64_t kPerWord = std::is_same_v<Packed, float> ? 1 : 2;
  constexpr int64_t kRowsAhead = 8;
  const auto row = [&](int64_t k) -> const T* {
    if (k >= depth) return nullptr;
    const int64_t start =
        source.row_offsets != nullptr ? source.row_offsets[k] : k * source.row_stride;
    return start == kZeroRow ? nullptr : source.values.as<T>() + start;
  };
  for (int64_t k = 0; k < depth; k += kPerWord) {
    const T* const first = row(k);
    const T* const second = row(k + 1);
    const std::array later{row(k + kRowsAhead), row(k + kRowsAhead + 1)};
    float* target = panels.words + (first_step + k / kPerWord) * panels.width;
    for (int64_t start = 0; start < panels.columns; start += panels.width) {
      const int64_t end = std::min(start + panels.width, panels.columns);
      for (int64_t column = start; column < end; column += kLanes) {
        for (int64_t i = 0; i < kPerWord; ++i) {
          if (later[i] != nullptr) hwy::Prefetch(later[i] + column);
        }
        store(words_across<Packed>(first, second, column, end - column), target + column - start);
      }
      target += panels.steps * panels.width;
    }
  }
  const int64_t filled = blocks_of(depth, kPerWord);
  const int64_t padding = steps_for(depth, panels.type) - filled;
  for (int64_t column = 0; padding > 0 && column < panels.columns; column += panels.width)
    std::fill_n(panels.words + panels.offset(first_step + filled, column), padding * panels.width,
                0);
}

void pack(const Matrix& source, int64_t depth, const Panels& panels, int64_t step) {
  with_type(panels.type, [&]<class Packed>(Packed) {
    with_type(source.values.type, [&]<class T>(T) {
      if (source.column_stride == 1) return pack_rows<Packed, T>(source, depth, panels, step);
      pack_columns<Packed, T>(source, depth, panels, step);
    });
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
