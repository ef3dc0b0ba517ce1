#include "ops/simd/depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

// Each vector of channels strides over the band, which no processor would foresee. So it fetches
// its own share of the rows that follow, in their order.
template <class T>
void stage_as(Window w, int64_t channels, int64_t c, float* target) {
  const int64_t begin = std::clamp<int64_t>(-w.left, 0, w.width);
  const int64_t end = std::clamp(w.map_width - w.left, begin, w.width);
  const int64_t row_size = w.map_width * channels;
  const T* later = w.map.as<T>() + (w.top + w.height) * row_size + c * w.height * w.map_width;
  for (int64_t y = w.top; y < w.top + w.height; ++y, target += w.width * kLanes) {
    int64_t x = 0;
    if (y >= 0 && y < w.map_height) {
      for (; x < begin; ++x) store(zero(), target + x * kLanes);
      const T* source = w.map.as<T>() + y * row_size + (w.left + x) * channels + c;
      for (; x < end; ++x, source += channels, later += kLanes) {
        hwy::Prefetch(later);
        store(load(source, channels - c), target + x * kLanes);
      }
    }
    for (; x < w.width; ++x) store(zero(), target + x * kLanes);
  }
}

void stage(const Window& window, int64_t channels, int64_t c, float* target) {
  with_type(window.map.type, [&]<class T>(T) { stage_as<T>(window, channels, c, target); });
}

template <Activation kKind>
void convolve_channels(Band band, int64_t c, const float* weights, Placement placement,
                       Epilogue epilogue) {
  const int64_t count = band.channels - c;
  const int64_t step = band.step * kLanes;
  const int64_t later = band.height * placement.row_stride + c * band.height * band.width;
  Values fetched = epilogue.result + (placement.start + later);
  for (int64_t y = 0; y < band.height; ++y) {
    for (int64_t x = 0; x < band.width; x += kDepthwiseTile) {
      const float* const origin = band.scratch + (y * band.window.width + x) * step;
      std::array<Vector, kDepthwiseTile> sums;
      sums.fill(zero());
      for (const WindowTap& tap : band.taps) {
        const Vector weight = load(weights + tap.index * band.channels + c, count);
        const float* const source = origin + tap.offset * kLanes;
        HWY_UNROLL(8)
        for (int64_t i = 0; i < kDepthwiseTile; ++i)
          sums[i] = hn::MulAdd(weight, load(source + i * step), sums[i]);
      }
      const int64_t start =
          placement.start + y * placement.row_stride + x * placement.column_stride;
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kDepthwiseTile; ++i) {
        if (x + i >= band.width) continue;
        hwy::Prefetch(fetched.as<char>());
        fetched = fetched + kLanes;
        finish<kKind>(epilogue, sums[i], start + i * placement.column_stride, c, count);
      }
    }
  }
}

void convolve_band(const Band& band, const float* weights, const Placement& placement,
                   const Epilogue& epilogue) {
  for (int64_t c = 0; c < band.channels; c += kLanes) {
    stage(band.window, band.channels, c, band.scratch);
    with_activation(epilogue.activation, [&](auto kind) {
      convolve_channels<kind()>(band, c, weights, placement, epilogue);
    });
  }
}

// Nine taps share each load of the upstream gradient.
constexpr size_t kTapsAtOnce = 9;

void correlate_taps(Band band, const float* upstream, std::span<const WindowTap> taps, int64_t c,
                    float* totals) {
  std::array<const float*, kTapsAtOnce> sources;
  std::array<Vector, kTapsAtOnce> sums;
  for (size_t i = 0; i < kTapsAtOnce; ++i) {
    sources[i] = band.scratch + taps[std::min(i, taps.size() - 1)].offset * kLanes;
    sums[i] = zero();
  }
  const int64_t step = band.step * kLanes;
  for (int64_t y = 0; y < band.height; ++y) {
    int64_t at = y * band.window.width * step;
    for (int64_t x = 0; x < band.width; ++x, at += step, upstream += kLanes) {
      const Vector gradient = load(upstream);
      HWY_UNROLL(9)
      for (size_t i = 0; i < kTapsAtOnce; ++i)
        sums[i] = hn::MulAdd(gradient, load(sources[i] + at), sums[i]);
    }
  }
  HWY_UNROLL(9)
  for (size_t i = 0; i < kTapsAtOnce; ++i) {
    if (i >= taps.size()) continue;
    float* const total = totals + taps[i].index * band.channels + c;
    store(load(total, band.channels - c) + sums[i], total, band.channels - c);
  }
}

void correlate_band(const Band& band, const Window& upstream, float* sums) {
  float* const gradients = band.scratch + band.window.height * band.window.width * kLanes;
  for (int64_t c = 0; c < band.channels; c += kLanes) {
    stage(band.window, band.channels, c, band.scratch);
    stage(upstream, band.channels, c, gradients);
    for (size_t first = 0; first < band.taps.size(); first += kTapsAtOnce)
      correlate_taps(band, gradients, band.taps.subspan(first), c, sums);
  }
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(convolve_band);
void convolve_band(const Band& band, const float* weights, const Placement& placement,
                   const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(convolve_band)(band, weights, placement, epilogue);
}

HWY_EXPORT(correlate_band);
void correlate_band(const Band& band, const Window& upstream, float* sums) {
  HWY_DYNAMIC_DISPATCH(correlate_band)(band, upstream, sums);
}

}  // namespace trainer::simd
#endif
