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
void stage_as(Window w, int64_t channels, int64_t c, float* target, bool looks_ahead) {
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
        if (looks_ahead) hwy::Prefetch(later);
        store(load(source, channels - c), target + x * kLanes);
      }
    }
    for (; x < w.width; ++x) store(zero(), target + x * kLanes);
  }
}

void stage(const Band& band, const Window& window, int64_t c, float* target) {
  with_type(window.map.type,
            [&]<class T>(T) { stage_as<T>(window, band.channels, c, target, band.looks_ahead); });
}

// The sums of a row of points, for any taps.
void sum_taps(const Band& band, const float* window, const float* weights, float* points) {
  const int64_t step = band.step * kLanes;
  for (int64_t x = 0; x < band.width; x += kDepthwiseTile) {
    std::array<Vector, kDepthwiseTile> sums;
    sums.fill(zero());
    for (const WindowTap& tap : band.taps) {
      const Vector weight = load(weights);
      weights += kLanes;
      const float* const source = window + x * step + tap.offset * kLanes;
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kDepthwiseTile; ++i)
        sums[i] = hn::MulAdd(weight, load(source + i * step), sums[i]);
    }
    weights -= std::ssize(band.taps) * kLanes;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kDepthwiseTile; ++i) store(sums[i], points + (x + i) * kLanes);
  }
}

// The same sums for a whole square of taps, in which neighbouring points share their loads.
template <int64_t kSide, int64_t kStep>
void sum_square(const Band& band, const float* window, const float* weights, float* points) {
  const int64_t width = band.width;
  const int64_t row_size = band.window.width * kLanes;
  for (int64_t x = 0; x < width; x += kDepthwiseTile) {
    std::array<Vector, kDepthwiseTile> sums;
    sums.fill(zero());
    HWY_UNROLL(1)
    for (int64_t down = 0; down < kSide; ++down) {
      const float* const source = window + down * row_size + x * kStep * kLanes;
      HWY_UNROLL(8)
      for (int64_t right = 0; right < kSide; ++right) {
        const Vector weight = load(weights + (down * kSide + right) * kLanes);
        HWY_UNROLL(8)
        for (int64_t i = 0; i < kDepthwiseTile; ++i)
          sums[i] = hn::MulAdd(weight, load(source + (i * kStep + right) * kLanes), sums[i]);
      }
    }
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kDepthwiseTile; ++i) store(sums[i], points + (x + i) * kLanes);
  }
}

auto row_kernel_for(const Band& band) {
  if (band.square == 3 && band.step <= 2) return band.step == 1 ? sum_square<3, 1> : sum_square<3, 2>;
  if (band.square == 5 && band.step <= 2) return band.step == 1 ? sum_square<5, 1> : sum_square<5, 2>;
  return band.square == 7 && band.step == 1 ? sum_square<7, 1> : sum_taps;
}

// The usual epilogue has only a bias, and its loop no branch.
template <Activation kKind>
void finish_row(const float* points, int64_t width, int64_t start, int64_t stride, int64_t c,
                int64_t count, Epilogue epilogue) {
  if (count < kLanes || epilogue.addend || epilogue.unactivated) {
    for (int64_t x = 0; x < width; ++x)
      finish<kKind>(epilogue, load(points + x * kLanes), start + x * stride, c, count);
    return;
  }
  const Vector bias = epilogue.bias != nullptr ? load(epilogue.bias + c) : zero();
  with_type(epilogue.result.type, [=]<class T>(T) {
    T* const result = epilogue.result.as<T>() + start + c;
    for (int64_t x = 0; x < width; ++x)
      store(activated_for<kKind, T>(load(points + x * kLanes) + bias), result + x * stride);
  });
}

void convolve_band(const Band& band, const float* weights, const Placement& placement,
                   const Epilogue& epilogue) {
  const auto sum_row = row_kernel_for(band);
  float* const points = band.scratch + band.window.height * band.window.width * kLanes;
  float* const own_weights = points + round_up(band.width, kDepthwiseTile) * kLanes;
  for (int64_t c = band.first_channel; c < band.end_channel; c += kLanes) {
    const int64_t count = band.channels - c;
    for (int64_t i = 0; const WindowTap& tap : band.taps)
      store(load(weights + tap.index * band.channels + c, count), own_weights + i++ * kLanes);
    stage(band, band.window, c, band.scratch);
    Values fetched = epilogue.result + (placement.start + band.height * placement.row_stride +
                                        c * band.height * band.width);
    with_activation(epilogue.activation, [&](auto kind) {
      for (int64_t y = 0; y < band.height; ++y) {
        for (int64_t x = 0; band.looks_ahead && x < band.width; ++x, fetched = fetched + kLanes)
          hwy::Prefetch(fetched.as<char>());
        sum_row(band, band.scratch + y * band.step * band.window.width * kLanes, own_weights, points);
        finish_row<kind()>(points, band.width, placement.start + y * placement.row_stride,
                           placement.column_stride, c, count, epilogue);
      }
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
    stage(band, band.window, c, band.scratch);
    stage(band, upstream, c, gradients);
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
