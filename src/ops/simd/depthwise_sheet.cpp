#include "ops/simd/depthwise_sheet.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/depthwise_sheet.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

constexpr int64_t kPixel = kSheetVectors * kLanes;
using Points = std::array<Vector, kSheetPoints>;

template <int64_t kKernel, int64_t kStride>
HWY_INLINE void add_taps(const float* pixels, const float* weights, Points& sums) {
  std::array<Vector, kKernel> taps;
  unrolled<kKernel>([&](int64_t right)
                        TRAINER_INLINED { taps[right] = load(weights + right * kLanes); });
  unrolled<(kSheetPoints - 1) * kStride + kKernel>([&](int64_t column) TRAINER_INLINED {
    const Vector value = load(pixels + column * kPixel);
    unrolled<kSheetPoints>([&](int64_t i) TRAINER_INLINED {
      if (const int64_t right = column - i * kStride; right >= 0 && right < kKernel)
        sums[i] = hn::MulAdd(taps[right], value, sums[i]);
    });
  });
}

template <class T, int64_t kKernel, int64_t kStride>
HWY_NOINLINE void convolve_sheet_as(const SheetConvolution& given) {
  const SheetConvolution c = given;
  T* target = c.result.as<T>();
  for (int64_t y = 0; y < c.rows; ++y) {
    const int64_t top = c.top + y * kStride;
    const int64_t first = std::max<int64_t>(-top, 0);
    const int64_t end = std::min(c.height - top, kKernel);
    Vector total = zero();
    for (int64_t x = 0; x < c.points; x += kSheetPoints) {
      Points sums;
      sums.fill(load(c.weights + kKernel * kKernel * kLanes));
      HWY_UNROLL(1)
      for (int64_t down = first; down < end; ++down)
        add_taps<kKernel, kStride>(c.sheet + ((top + down) * c.width + x * kStride) * kPixel,
                                   c.weights + down * kKernel * kLanes, sums);
      with_activation<kLastMobileActivation>(c.activation, [&](auto kind) TRAINER_INLINED {
        unrolled<kSheetPoints>(
            [&](int64_t i) TRAINER_INLINED { sums[i] = activated_for<kind(), T>(sums[i]); });
      });
      unrolled<kSheetPoints>([&](int64_t i) TRAINER_INLINED {
        if (HWY_UNLIKELY(x + i >= c.points)) return;
        total += sums[i];
        store(sums[i], target);
        target += c.channels;
      });
    }
    if (c.sums != nullptr) store(total, c.sums + y * c.channels);
  }
}

void copy_to_sheet(Values map, std::span<const Row> pixels, int64_t channels, float* sheet) {
  with_type(map.type, [=]<class T>(T) {
    for (const Row& pixel : pixels) {
      for (int64_t c = 0; c < channels; c += kLanes)
        store(load(map.as<T>() + pixel.left + c, channels - c), sheet + pixel.result + c);
    }
  });
}

void convolve_sheet(const SheetConvolution& c) {
  with_type(c.result.type, [&]<class T>(T) {
    if (c.kernel == 3)
      return c.stride == 1 ? convolve_sheet_as<T, 3, 1>(c) : convolve_sheet_as<T, 3, 2>(c);
    return c.stride == 1 ? convolve_sheet_as<T, 5, 1>(c) : convolve_sheet_as<T, 5, 2>(c);
  });
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(copy_to_sheet);
void copy_to_sheet(Values map, std::span<const Row> pixels, int64_t channels, float* sheet) {
  HWY_DYNAMIC_DISPATCH(copy_to_sheet)(map, pixels, channels, sheet);
}

HWY_EXPORT(convolve_sheet);
void convolve_sheet(const SheetConvolution& convolution) {
  HWY_DYNAMIC_DISPATCH(convolve_sheet)(convolution);
}

}  // namespace trainer::simd
#endif
