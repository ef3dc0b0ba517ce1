#include "ops/simd/depthwise_row.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/depthwise_row.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

// Seven sums and seven weights fit AVX2's registers, and most maps are a multiple of seven wide.
constexpr int64_t kPoints = 7;
constexpr int64_t kVectorsAtOnce = 8;

// Some neighbouring points, in some vectors of channels. The last vector may overlap the one
// before.
struct Patch {
  int64_t x;
  int64_t channel;
  int64_t vectors;
  float* sums;
};

template <class T, int64_t kKernel, int64_t kStride>
void sum_patch(const DepthwiseRow& given, const float* weights, const Patch& patch) {
  const DepthwiseRow row = given;
  const int64_t left = row.left + patch.x * kStride;
  const int64_t first = std::max<int64_t>(-row.top, 0);
  const int64_t end = std::min(row.height - row.top, kKernel);
  const int64_t row_size = row.width * row.channels;
  for (int64_t vector = 0; vector < patch.vectors; ++vector) {
    const int64_t c = std::min(patch.channel + vector * kLanes, row.end_channel - kLanes);
    std::array<Vector, kPoints> sums;
    sums.fill(zero());
    HWY_UNROLL(1)
    for (int64_t down = first; down < end; ++down) {
      std::array<Vector, kKernel> taps;
      unrolled<kKernel>([&](int64_t right) TRAINER_INLINED {
        taps[right] = load(weights + (down * kKernel + right) * row.channels + c);
      });
      int64_t at = (row.top + down) * row_size + left * row.channels + c;
      unrolled<(kPoints - 1) * kStride + kKernel>([&](int64_t column) TRAINER_INLINED {
        if (HWY_LIKELY(static_cast<uint64_t>(left + column) < static_cast<uint64_t>(row.width))) {
          const Vector value = load(row.map.as<T>() + at);
          unrolled<kPoints>([&](int64_t i) TRAINER_INLINED {
            if (const int64_t right = column - i * kStride; right >= 0 && right < kKernel)
              sums[i] = hn::MulAdd(taps[right], value, sums[i]);
          });
        }
        at += row.channels;
      });
    }
    unrolled<kPoints>([&](int64_t i) TRAINER_INLINED {
      store(sums[i], patch.sums + (vector * kPoints + i) * kLanes);
    });
  }
}

template <class T>
auto summer_for(const DepthwiseRow& row) {
  if (row.kernel == 3) return row.stride == 1 ? sum_patch<T, 3, 1> : sum_patch<T, 3, 2>;
  if (row.kernel == 5) return row.stride == 1 ? sum_patch<T, 5, 1> : sum_patch<T, 5, 2>;
  return sum_patch<T, 7, 1>;
}

// What the next row of points reads for the first time, below these points.
template <class T>
HWY_INLINE void fetch_next_rows(const DepthwiseRow& row, int64_t x, int64_t count) {
  const int64_t step = row.stride * row.channels;
  for (int64_t y = row.top + row.kernel;
       y < std::min(row.top + row.kernel + row.stride, row.height); ++y) {
    const T* const start = row.map.as<T>() + y * row.width * row.channels + x * step;
    for (int64_t at = 0; at < count * step; at += kLine / int64_t{sizeof(T)})
      hwy::Prefetch(start + at);
  }
}

template <class T, Activation kKind>
HWY_NOINLINE void convolve_row_as(DepthwiseRow row, const float* weights, const float* biases,
                                  T* result) {
  const auto sum = summer_for<T>(row);
  HWY_ALIGN std::array<float, kVectorsAtOnce * kPoints * kLanes> sums;
  for (int64_t x = 0; x < row.points; x += kPoints) {
    const int64_t count = std::min(kPoints, row.points - x);
    if (row.looks_ahead) fetch_next_rows<T>(row, x, count);
    for (int64_t channel = row.first_channel; channel < row.end_channel;
         channel += kVectorsAtOnce * kLanes) {
      const int64_t vectors =
          std::min(blocks_of(row.end_channel - channel, kLanes), kVectorsAtOnce);
      sum(row, weights, {x, channel, vectors, sums.data()});
      for (int64_t vector = 0; vector < vectors; ++vector) {
        const int64_t c = std::min(channel + vector * kLanes, row.end_channel - kLanes);
        const Vector bias = biases != nullptr ? load(biases + c) : zero();
        for (int64_t i = 0; i < count; ++i) {
          T* const target = result + (x + i) * row.channels + c;
          hwy::Prefetch(target + row.points * row.channels);
          store(activated_for<kKind, T>(load(&sums[(vector * kPoints + i) * kLanes]) + bias),
                target);
        }
      }
    }
  }
}

void convolve_row(const DepthwiseRow& row, const float* weights, int64_t start,
                  const Epilogue& epilogue) {
  with_activation(epilogue.activation, [&](auto kind) {
    with_type(row.map.type, [&]<class T>(T) {
      convolve_row_as<T, kind()>(row, weights, epilogue.bias, epilogue.result.as<T>() + start);
    });
  });
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(convolve_row);
void convolve_row(const DepthwiseRow& row, const float* weights, int64_t start,
                  const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(convolve_row)(row, weights, start, epilogue);
}

}  // namespace trainer::simd
#endif
