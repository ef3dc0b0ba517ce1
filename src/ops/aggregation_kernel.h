#pragma once

#include <ATen/OpMathType.h>
#include <c10/macros/Macros.h>

#include <array>
#include <cstdint>

// The arithmetic and indexing of local aggregation, shared by the CPU and CUDA kernels. Every pass
// gathers, so none needs atomics and all are deterministic.

namespace trainer::aggregation {

inline constexpr int kTaps = 9;

/// Values are laid out [pixel][channel], and weights [pixel][tap][kernel].
struct Shape {
  int64_t pixels;  ///< The pixels of the whole batch
  int height;
  int width;
  int channels;
  int kernels;
  int groups;
};

struct Pixel {
  C10_HOST_DEVICE Pixel(const Shape& shape, int64_t place)
      : index(place),
        y(static_cast<int>(place / shape.width % shape.height)),
        x(static_cast<int>(place % shape.width)) {}

  /// The pixel under `tap` of a kernel centred here, or -1 outside the image.
  C10_HOST_DEVICE int64_t neighbour(const Shape& shape, int tap) const {
    const int down = tap / 3 - 1;
    const int right = tap % 3 - 1;
    const bool inside =
        y + down >= 0 && y + down < shape.height && x + right >= 0 && x + right < shape.width;
    return inside ? index + int64_t{down} * shape.width + right : -1;
  }

  int64_t index;
  int y;
  int x;
};

enum class Pass : uint8_t {
  kForward,      ///< (values, weights) to the output
  kValuesGrad,   ///< (the output's gradient, weights) to the values' gradient
  kWeightsGrad,  ///< (the output's gradient, values) to the weights' gradient
};

/// One pixel's results for `kLanes` adjacent kernels of one group. A CPU vectorises over the
/// lanes; a GPU has one lane per thread.
template <Pass kPass, int kLanes, class T>
C10_HOST_DEVICE void compute(const Shape& shape, const Pixel& pixel, int kernel,
                             const T* __restrict__ first, const T* __restrict__ second,
                             T* __restrict__ result) {
  using Sum = at::opmath_type<T>;
  using Lanes = std::array<Sum, kLanes>;
  const auto multiply_add = [](Lanes& sums, const T* left, const T* right) {
    for (int i = 0; i < kLanes; ++i)
      sums[i] += static_cast<Sum>(left[i]) * static_cast<Sum>(right[i]);
  };
  const auto store = [](const Lanes& sums, T* target) {
    for (int i = 0; i < kLanes; ++i) target[i] = static_cast<T>(sums[i]);
  };
  const auto weight_at = [&](int64_t place, int tap) {
    return (place * kTaps + tap) * shape.kernels + kernel;
  };
  // The channels that use this kernel.
  const int step = shape.kernels / shape.groups;
  const int group_channels = shape.channels / shape.groups;
  const int begin = kernel / step * group_channels + kernel % step;
  const int end = begin + group_channels;

  if constexpr (kPass == Pass::kWeightsGrad) {
    for (int tap = 0; tap < kTaps; ++tap) {
      const int64_t other = pixel.neighbour(shape, tap);
      Lanes sums{};
      for (int c = begin; other >= 0 && c < end; c += step) {
        multiply_add(sums, first + pixel.index * shape.channels + c,
                     second + other * shape.channels + c);
      }
      store(sums, result + weight_at(pixel.index, tap));
    }
  } else {
    for (int c = begin; c < end; c += step) {
      Lanes sums{};
      for (int tap = 0; tap < kTaps; ++tap) {
        const int64_t other = pixel.neighbour(shape, tap);
        if (other < 0) continue;
        // Backwards, the neighbour's kernel reaches this pixel with the opposite tap.
        const int64_t weight = kPass == Pass::kForward ? weight_at(pixel.index, tap)
                                                       : weight_at(other, kTaps - 1 - tap);
        multiply_add(sums, first + other * shape.channels + c, second + weight);
      }
      store(sums, result + pixel.index * shape.channels + c);
    }
  }
}

}  // namespace trainer::aggregation
