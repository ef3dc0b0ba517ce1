#include "augment/color.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace trainer {
namespace {

using Table = std::array<uint8_t, 256>;
using Histogram = std::array<int64_t, 256>;

template <class Function>
Table tabulate(Function function) {
  Table table{};
  for (int value = 0; value < 256; ++value) {
    table[value] = std::clamp(static_cast<int>(function(value)), 0, 255);
  }
  return table;
}

template <class Function>
void map_values(Image& image, Function function) {
  const Table table = tabulate(function);
  for (uint8_t& value : image.bytes()) value = table[value];
}

// Maps each channel by a table made from its histogram.
void map_channels(Image& image, Table (*make_table)(const Histogram&)) {
  const std::span<uint8_t> bytes = image.bytes();
  std::array<Histogram, kChannels> histograms{};
  for (size_t i = 0; i < bytes.size(); i += kChannels) {
    for (int c = 0; c < kChannels; ++c) ++histograms[c][bytes[i + c]];
  }
  std::array<Table, kChannels> tables{};
  std::ranges::transform(histograms, tables.begin(), make_table);
  for (size_t i = 0; i < bytes.size(); i += kChannels) {
    for (int c = 0; c < kChannels; ++c) bytes[i + c] = tables[c][bytes[i + c]];
  }
}

std::pair<int, int> used_range(const Histogram& histogram) {
  int low = 0;
  int high = 255;
  while (histogram[low] == 0) ++low;
  while (histogram[high] == 0) --high;
  return {low, high};
}

int luma(const uint8_t* rgb) {
  return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
}

// Pillow blends in single precision and truncates.
uint8_t blend(int from, int to, double factor) {
  const float value =
      static_cast<float>(from) + static_cast<float>(factor) * static_cast<float>(to - from);
  return static_cast<uint8_t>(std::clamp(static_cast<int>(value), 0, 255));
}

}  // namespace

void auto_contrast(Image& image) {
  map_channels(image, [](const Histogram& histogram) {
    const auto [low, high] = used_range(histogram);
    if (low == high) return tabulate(std::identity{});
    const double scale = 255.0 / (high - low);
    const double offset = -low * scale;
    return tabulate([=](int value) { return value * scale + offset; });
  });
}

void equalize(Image& image) {
  map_channels(image, [](const Histogram& histogram) {
    const int brightest = used_range(histogram).second;
    const int64_t step = std::reduce(histogram.begin(), histogram.begin() + brightest) / 255;
    if (step == 0) return tabulate(std::identity{});
    Histogram darker{};
    std::exclusive_scan(histogram.begin(), histogram.end(), darker.begin(), step / 2);
    return tabulate([&](int value) { return darker[value] / step; });
  });
}

void invert(Image& image) { solarize(image, 0); }

void posterize(Image& image, int bits) {
  const int mask = 0xff00 >> std::clamp(bits, 0, 8);
  for (uint8_t& value : image.bytes()) value &= mask;
}

void solarize(Image& image, int threshold) {
  for (uint8_t& value : image.bytes())
    value = std::cmp_less(value, threshold) ? value : 255 - value;
}

void solarize_add(Image& image, int amount) {
  map_values(image, [=](int value) { return value < 128 ? value + amount : value; });
}

void adjust_brightness(Image& image, double factor) {
  map_values(image, [=](int value) { return blend(0, value, factor); });
}

void adjust_contrast(Image& image, double factor) {
  const std::span<const uint8_t> bytes = image.bytes();
  int64_t sum = 0;
  for (size_t i = 0; i < bytes.size(); i += kChannels) sum += luma(&bytes[i]);
  const int64_t pixels = image.size().area();
  const auto mean = static_cast<int>((2 * sum + pixels) / (2 * pixels));
  map_values(image, [=](int value) { return blend(mean, value, factor); });
}

void adjust_saturation(Image& image, double factor) {
  const std::span<uint8_t> bytes = image.bytes();
  for (size_t i = 0; i < bytes.size(); i += kChannels) {
    const int grey = luma(&bytes[i]);
    for (int c = 0; c < kChannels; ++c) bytes[i + c] = blend(grey, bytes[i + c], factor);
  }
}

void adjust_sharpness(Image& image, double factor) {
  // Blends with a 3x3 blur whose centre weighs 5 of 13. The border stays as it is.
  const Image original = image.clone();
  const ptrdiff_t stride = image.row_bytes();
  for (int y = 1; y + 1 < image.height(); ++y) {
    const uint8_t* in = original.pixel(0, y);
    uint8_t* out = image.pixel(0, y);
    const auto column = [&](ptrdiff_t i) { return in[i - stride] + in[i] + in[i + stride]; };
    for (ptrdiff_t i = kChannels; i < stride - kChannels; ++i) {
      const int sum = column(i - kChannels) + column(i) + column(i + kChannels) + 4 * in[i];
      out[i] = blend((sum + 6) / 13, in[i], factor);
    }
  }
}

void shift_lighting(Image& image, double deviation, Rng& rng) {
  using Triple = std::array<double, kChannels>;
  constexpr Triple kEigenvalues{0.2175, 0.0188, 0.0045};
  constexpr std::array<Triple, kChannels> kEigenvectors{
      {{-0.5675, -0.5808, -0.5836}, {0.7192, -0.0045, -0.6948}, {0.4009, -0.8140, 0.4203}}};
  Triple shift{};
  for (int i = 0; i < kChannels; ++i) {
    const double length = 255 * kEigenvalues[i] * rng.normal(0, deviation);
    for (int c = 0; c < kChannels; ++c) shift[c] += length * kEigenvectors[i][c];
  }
  const std::span<uint8_t> bytes = image.bytes();
  for (int c = 0; c < kChannels; ++c) {
    const int64_t levels = std::lround(shift[c]);
    for (size_t i = c; i < bytes.size(); i += kChannels)
      bytes[i] = std::clamp<int64_t>(bytes[i] + levels, 0, 255);
  }
}

void color_jitter(Image& image, double strength, Rng& rng) {
  constexpr std::array kAdjustments{adjust_brightness, adjust_contrast, adjust_saturation};
  for (const int64_t index : rng.permutation(kAdjustments.size())) {
    kAdjustments[index](image, rng.uniform(std::max(0.0, 1 - strength), 1 + strength));
  }
}

}  // namespace trainer
