#include "trainer/media/resize.h"

#include <cmath>
#include <numeric>

#include "media/resize_kernels.h"

namespace trainer {
namespace {

using resampling::Filter;

double kernel_weight(Interpolation interpolation, double offset) {
  const double x = std::abs(offset);
  if (interpolation != Interpolation::kBicubic) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;  // Keys' cubic with a = -0.5
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// The filter for `outputs` values from `begin` on, when `from` pixels become `to`.
Filter make_filter(int from, int to, int begin, int outputs, Interpolation interpolation) {
  const double scale = static_cast<double>(from) / to;
  // Widening the kernel is the antialiasing.
  const double stretch = interpolation == Interpolation::kPlainBilinear ? 1 : std::max(scale, 1.0);
  const double radius = (interpolation == Interpolation::kBicubic ? 2 : 1) * stretch;

  Filter filter;
  filter.stride = (static_cast<ptrdiff_t>(2 * radius) + 4) / 4 * 4;
  // As many fraction bits as 16-bit weights, all below 2 / stretch, and 32-bit sums leave room for.
  filter.shift = std::min(14 + std::ilogb(stretch), 22);
  filter.weights.resize(outputs * filter.stride);
  std::vector<double> exact;
  for (int i = 0; i < outputs; ++i) {
    const double center = (begin + i + 0.5) * scale;
    const int first = std::max(0, static_cast<int>(std::floor(center - radius + 0.5)));
    const int end = std::min(from, static_cast<int>(std::floor(center + radius + 0.5)));
    exact.resize(end - first);
    for (int k = first; k < end; ++k) {
      exact[k - first] = kernel_weight(interpolation, (k + 0.5 - center) / stretch);
    }
    const double unit = (1 << filter.shift) / std::accumulate(exact.begin(), exact.end(), 0.0);
    std::ranges::transform(
        exact, filter.weights.begin() + i * filter.stride, [unit](double weight) {
          return static_cast<int16_t>(weight * unit + std::copysign(0.5, weight));
        });
    filter.first.push_back(first);
    filter.count.push_back(end - first);
  }
  return filter;
}

void horizontal(const Image& input, const Filter& filter, int top, Image& output) {
  for (int y = 0; y < output.height(); ++y) {
    for (int x = 0; x < output.width(); ++x) {
      const uint8_t* taps = input.pixel(filter.first[x], top + y);
      for (int channel = 0; channel < kChannels; ++channel) {
        int sum = 0;
        for (int k = 0; k < filter.count[x]; ++k) {
          sum += filter.weights_of(x)[k] * taps[k * kChannels + channel];
        }
        output.pixel(x, y)[channel] = filter.to_byte(sum);
      }
    }
  }
}

void vertical(const Image& input, const Filter& filter, int top, Image& output) {
  for (int y = 0; y < output.height(); ++y) {
    const uint8_t* taps = input.pixel(0, filter.first[y] - top);
    for (int i = 0; i < output.row_bytes(); ++i) {
      int sum = 0;
      for (int k = 0; k < filter.count[y]; ++k) {
        sum += filter.weights_of(y)[k] * taps[k * input.row_bytes() + i];
      }
      output.pixel(0, y)[i] = filter.to_byte(sum);
    }
  }
}

std::pair<resampling::Pass, resampling::Pass> passes([[maybe_unused]] ResizeKernel kernel) {
#ifdef __x86_64__
  if (kernel == ResizeKernel::kFastest && __builtin_cpu_supports("avx2")) {
    return {resampling::horizontal_avx2, resampling::vertical_avx2};
  }
#endif
  return {horizontal, vertical};
}

}  // namespace

Image resize(const Image& source, Size size, const Rect& window, Interpolation interpolation,
             ResizeKernel kernel) {
  if (size == source.size()) return source.crop(window);
  const Filter columns =
      make_filter(source.width(), size.width, window.x, window.width, interpolation);
  const Filter rows =
      make_filter(source.height(), size.height, window.y, window.height, interpolation);
  const int top = rows.first.front();
  const int bottom = rows.first.back() + rows.count.back();

  // Like Pillow, round to bytes between the passes: that clips the cubic's overshoot.
  const auto [across, down] = passes(kernel);
  Image narrowed({window.width, bottom - top});
  across(source, columns, top, narrowed);
  Image result(window.size());
  down(narrowed, rows, top, result);
  return result;
}

}  // namespace trainer
