#pragma once

#include <numbers>

#include "ops/gpu/tiling.h"

namespace trainer::gpu {

/// The gradient before a GELU, and its sums over the rows, which are the gradient of the bias.
template <class T>
struct GeluBackward {
  using Shared = ColumnSums;

  Tiling tiling;
  const T* input;
  const T* upstream;
  T* result;
  /// [chunks][channels]
  float* parts;

  int64_t blocks() const { return tiling.blocks(); }

  TRAINER_DEVICE static float slope_at(float z) {
    constexpr float kRootOfHalf = std::numbers::sqrt2_v<float> / 2;
    constexpr float kPeak = std::numbers::inv_sqrtpi_v<float> * kRootOfHalf;
    return 0.5F * (1 + std::erf(z * kRootOfHalf)) + z * kPeak * fast_exp(-0.5F * z * z);
  }

  TRAINER_DEVICE void operator()(Shared& shared) const {
    using Row = std::array<Pack<T>, 2>;
    Floats sums{};
    const auto read = [&](int64_t at) { return Row{load(input + at), load(upstream + at)}; };
    const auto use = [&](int64_t at, const Row& row) {
      Floats gradients;
      for_width([&](int i) {
        gradients[i] = slope_at(static_cast<float>(row[0][i])) * static_cast<float>(row[1][i]);
        sums[i] += gradients[i];
      });
      store(gradients, result + at);
    };
    if (tiling.has_work()) tiling.for_own_rows<2>(read, use);
    tiling.sum_down(sums, shared, parts + int64_t{tiling.chunk()} * tiling.channels);
  }
};

}  // namespace trainer::gpu
