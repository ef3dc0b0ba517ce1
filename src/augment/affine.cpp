#include "trainer/augment/affine.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace trainer {
namespace {

// Interpolates at fraction t between the middle two taps. The cubic is not the one of resizing:
// Pillow's transforms use a = -1. Written as differences, it keeps flat areas exact.
template <size_t kTaps>
double interpolate(const std::array<double, kTaps>& v, double t) {
  if constexpr (kTaps == 2) {
    return v[0] + (v[1] - v[0]) * t;
  } else {
    const double cubic = (v[1] - v[0]) + (v[3] - v[2]);
    return v[1] + t * ((v[2] - v[0]) + t * ((v[0] - v[1]) - cubic + t * cubic));
  }
}

template <size_t kTaps>
void sample(const Image& image, double x, double y, uint8_t* out) {
  // Both are at least -0.5, so this floors.
  const int left = static_cast<int>(x + 1) - 1;
  const int top = static_cast<int>(y + 1) - 1;
  std::array<ptrdiff_t, kTaps> columns{};
  std::array<const uint8_t*, kTaps> rows{};
  for (size_t k = 0; k < kTaps; ++k) {
    const int offset = static_cast<int>(k + 1) - static_cast<int>(kTaps / 2);
    columns[k] = std::clamp(left + offset, 0, image.width() - 1) * kChannels;
    rows[k] = image.pixel(0, std::clamp(top + offset, 0, image.height() - 1));
  }
  for (int channel = 0; channel < kChannels; ++channel) {
    std::array<double, kTaps> across{};
    for (size_t row = 0; row < kTaps; ++row) {
      std::array<double, kTaps> taps{};
      for (size_t k = 0; k < kTaps; ++k) taps[k] = rows[row][columns[k] + channel];
      across[row] = interpolate(taps, x - left);
    }
    out[channel] = std::clamp(static_cast<int>(interpolate(across, y - top)), 0, 255);
  }
}

}  // namespace

Affine Affine::rotation(double degrees, Size size) {
  const double cos = std::cos(degrees * std::numbers::pi / 180);
  const double sin = std::sin(degrees * std::numbers::pi / 180);
  const double x = size.width / 2.0;
  const double y = size.height / 2.0;
  return {cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y};
}

Image warp(const Image& image, const Affine& map, Interpolation interpolation, Color fill) {
  Image result(image.size());
  for (int y = 0; y < image.height(); ++y) {
    for (int x = 0; x < image.width(); ++x) {
      const double from_x = map.xx * (x + 0.5) + map.xy * (y + 0.5) + map.x0;
      const double from_y = map.yx * (x + 0.5) + map.yy * (y + 0.5) + map.y0;
      uint8_t* out = result.pixel(x, y);
      if (from_x < 0 || from_x >= image.width() || from_y < 0 || from_y >= image.height()) {
        std::ranges::copy(fill, out);
      } else if (interpolation == Interpolation::kBicubic) {
        sample<4>(image, from_x - 0.5, from_y - 0.5, out);
      } else {
        sample<2>(image, from_x - 0.5, from_y - 0.5, out);
      }
    }
  }
  return result;
}

}  // namespace trainer
