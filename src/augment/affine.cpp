#include "augment/affine.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace trainer {
namespace {

// A pixel's channels side by side, and one lane to spare. Doubles give Pillow's very bytes.
using Channels = double __attribute__((vector_size(4 * sizeof(double))));
using Levels = int32_t __attribute__((vector_size(4 * sizeof(int32_t))));

// Interpolates at fraction t between the middle two taps. The cubic is not the one of resizing:
// Pillow's transforms use a = -1. Written as differences, it keeps flat areas exact.
template <size_t kTaps>
[[gnu::always_inline]] inline void interpolate(const std::array<Channels, kTaps>& v, double t,
                                               Channels& result) {
  if constexpr (kTaps == 2) {
    result = v[0] + (v[1] - v[0]) * t;
  } else {
    const Channels cubic = (v[1] - v[0]) + (v[3] - v[2]);
    result = v[1] + t * ((v[2] - v[0]) + t * ((v[0] - v[1]) - cubic + t * cubic));
  }
}

template <size_t kTaps>
[[gnu::always_inline]] inline void sample(const Image& image, double x, double y, uint8_t* out) {
  // Both are at least -0.5, so this floors.
  const int left = static_cast<int>(x + 1) - 1;
  const int top = static_cast<int>(y + 1) - 1;
  constexpr int kBefore = kTaps / 2 - 1;
  std::array<Channels, kTaps> across;
  for (size_t row = 0; row < kTaps; ++row) {
    const int from_y = std::clamp(top + static_cast<int>(row) - kBefore, 0, image.height() - 1);
    std::array<Channels, kTaps> taps;
    for (size_t k = 0; k < kTaps; ++k) {
      const uint8_t* tap = image.pixel(
          std::clamp(left + static_cast<int>(k) - kBefore, 0, image.width() - 1), from_y);
      taps[k] = __builtin_convertvector((Levels{tap[0], tap[1], tap[2], tap[3]}), Channels);
    }
    interpolate(taps, x - left, across[row]);
  }
  Channels value;
  interpolate(across, y - top, value);
  const Levels levels = __builtin_convertvector(value, Levels);
  for (int channel = 0; channel < kChannels; ++channel)
    out[channel] = std::clamp<int>(levels[channel], 0, 255);
}

template <size_t kTaps>
[[gnu::always_inline]] inline Image warp_with(const Image& image, Affine map, Color fill) {
  Image result(image.size());
  for (int y = 0; y < image.height(); ++y) {
    for (int x = 0; x < image.width(); ++x) {
      const double from_x = map.xx * (x + 0.5) + map.xy * (y + 0.5) + map.x0;
      const double from_y = map.yx * (x + 0.5) + map.yy * (y + 0.5) + map.y0;
      uint8_t* out = result.pixel(x, y);
      if (from_x < 0 || from_x >= image.width() || from_y < 0 || from_y >= image.height()) {
        std::ranges::copy(fill, out);
      } else {
        sample<kTaps>(image, from_x - 0.5, from_y - 0.5, out);
      }
    }
  }
  return result;
}

#ifdef __x86_64__
template <size_t kTaps>
__attribute__((target("avx2"))) Image warp_avx2(const Image& image, Affine map, Color fill) {
  return warp_with<kTaps>(image, map, fill);
}
#endif

}  // namespace

Affine Affine::rotation(double degrees, Size size) {
  const double cos = std::cos(degrees * std::numbers::pi / 180);
  const double sin = std::sin(degrees * std::numbers::pi / 180);
  const double x = size.width / 2.0;
  const double y = size.height / 2.0;
  return {cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y};
}

Image warp(const Image& image, const Affine& map, Interpolation interpolation, Color fill) {
  const bool cubic = interpolation == Interpolation::kBicubic;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2"))
    return (cubic ? warp_avx2<4> : warp_avx2<2>)(image, map, fill);
#endif
  return cubic ? warp_with<4>(image, map, fill) : warp_with<2>(image, map, fill);
}

}  // namespace trainer
