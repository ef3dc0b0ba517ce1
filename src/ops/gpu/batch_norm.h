#pragma once

#include "ops/gpu/tiling.h"
#include "ops/norm_kernel.h"

// BatchNorm + residual + activation. Each direction is three launches: sums, FinishNorm, the
// result.
namespace trainer::gpu {

// The comparisons are those of LibTorch, and let NaN through as it does.
template <Activation kKind>
TRAINER_DEVICE float activated(float z) {
  using enum Activation;
  const auto up_to_six = [](float v) { return v < 0 ? 0 : (v > 6 ? 6 : v); };
  if constexpr (kKind == kRelu) return z < 0 ? 0 : z;
  if constexpr (kKind == kRelu6) return up_to_six(z);
  if constexpr (kKind == kSilu) return fast_divide(z, 1 + fast_exp(-z));
  if constexpr (kKind == kHardSwish) return z * up_to_six(z + 3) * (1.0F / 6);
  return z;
}

template <Activation kKind>
TRAINER_DEVICE float before_activation(float z, float upstream) {
  using enum Activation;
  if constexpr (kKind == kRelu) return z <= 0 ? 0 : upstream;
  if constexpr (kKind == kRelu6) return z <= 0 || z >= 6 ? 0 : upstream;
  if constexpr (kKind == kSilu) {
    const float sigmoid = fast_divide(1, 1 + fast_exp(-z));
    return upstream * sigmoid * (1 + z * (1 - sigmoid));
  }
  if constexpr (kKind == kHardSwish)
    return z <= -3 ? 0 : (z < 3 ? upstream * (z * (1.0F / 3) + 0.5F) : upstream);
  return upstream;
}

template <norm::Pass kPass, class T>
struct BatchNormPass {
  using Shared = ColumnSums;
  static constexpr bool kSums =
      kPass == norm::Pass::kStatistics || kPass == norm::Pass::kGradientSums;
  static constexpr bool kBackwards =
      kPass == norm::Pass::kGradientSums || kPass == norm::Pass::kBackward;

  // A pass leaves those null that it does not use.
  Tiling tiling;
  Activation activation;
  const T* input;
  const float* table;
  /// Forwards the residual, and backwards the output's gradient.
  const T* other;
  /// With a ReLU after a residual, a bit for each value that it let through.
  uint8_t* open;
  T* result;
  T* residual_gradient;
  /// [chunks][norm::kPartRows][channels]
  float* parts;

  int64_t blocks() const { return tiling.blocks(); }

  TRAINER_DEVICE void operator()(Shared& shared) const {
    Floats first{};
    Floats second{};
    if (tiling.has_work()) dispatch<Activation::kHardSwish>(first, second);
    if constexpr (kSums) {
      float* const part = parts + int64_t{tiling.chunk()} * norm::kPartRows * tiling.channels;
      tiling.sum_down(first, shared, part);
      tiling.sum_down(second, shared, part + tiling.channels);
      if (kBackwards || !tiling.has_work() || tiling.row_in_block() > 0) return;
      store(origin(), part + int64_t{norm::kOrigin} * tiling.channels + tiling.channel());
    }
  }

  template <Activation kKind>
  TRAINER_DEVICE void dispatch(Floats& first, Floats& second) const {
    if constexpr (kKind == Activation::kNone || kPass == norm::Pass::kStatistics) {
      walk<Activation::kNone>(first, second);
    } else if (activation == kKind) {
      walk<kKind>(first, second);
    } else {
      dispatch<static_cast<Activation>(static_cast<int>(kKind) - 1)>(first, second);
    }
  }

  TRAINER_DEVICE Floats origin() const {
    const Pack<T> first_row = load(input + tiling.channel());
    Floats widened;
    for_width([&](int i) { widened[i] = static_cast<float>(first_row[i]); });
    return widened;
  }

  struct Row {
    Pack<T> input;
    Pack<T> other;
    unsigned open;
  };

  template <Activation kKind>
  TRAINER_DEVICE void walk(Floats& first, Floats& second) const {
    using enum norm::Pass;
    const auto numbers = [&](norm::Row row, bool needed) {
      return needed ? load(table + int64_t{row} * tiling.channels + tiling.channel()) : Floats{};
    };
    const Floats mean = kPass == kStatistics ? origin() : numbers(norm::kMean, true);
    const Floats scale = numbers(norm::kScale, kPass != kStatistics);
    const Floats bias = numbers(norm::kBias, kPass != kStatistics);
    const Floats mean_gradient = numbers(norm::kMeanGradient, kPass == kBackward);
    const Floats projection = numbers(norm::kProjection, kPass == kBackward);
    const bool has_other = kBackwards || (kPass == kForward && other != nullptr);
    const bool has_bits = kKind == Activation::kRelu && open != nullptr;
    const auto read = [&](int64_t at) {
      return Row{load(input + at), has_other ? load(other + at) : Pack<T>{},
                 kBackwards && has_bits ? open[at / kWidth] : 0U};
    };
    tiling.for_own_rows<kPass == kStatistics ? 4 : 2>(read, [&](int64_t at, const Row& row) {
      Floats results;
      Floats gradients;
      unsigned bits = 0;
      for_width([&](int i) {
        const float centered = static_cast<float>(row.input[i]) - mean[i];
        const float z = centered * scale[i] + bias[i];
        const auto given = static_cast<float>(row.other[i]);
        if constexpr (kPass == kStatistics) {
          first[i] += centered;
          second[i] += centered * centered;
        } else if constexpr (kPass == kForward) {
          results[i] = activated<kKind>(z + given);
          bits |= (results[i] != 0 ? 1U : 0U) << i;
        } else {
          gradients[i] = has_bits ? ((row.open >> i & 1U) != 0 ? given : 0)
                                  : before_activation<kKind>(z, given);
          first[i] += gradients[i];
          second[i] += gradients[i] * centered;
          results[i] = (gradients[i] - mean_gradient[i] - centered * projection[i]) * scale[i];
        }
      });
      if constexpr (!kSums) store(results, result + at);
      if (kPass == kForward && has_bits) open[at / kWidth] = static_cast<uint8_t>(bits);
      if (kPass == kBackward && has_bits) store(gradients, residual_gradient + at);
    });
  }
};

/// Turns the partial sums into the per-channel table, with a warp for each channel.
struct FinishNorm {
  norm::Finishing finishing;

  int64_t blocks() const { return divide_up(finishing.channels, kWarps); }

  TRAINER_DEVICE void operator()() const {
    const int64_t c = int64_t{block_index()} * kWarps + warp_index();
    if (c >= finishing.channels) return;
    const norm::Sums own = finishing.add_up(c, lane_index(), kWarp);
    const norm::Sums all{sum_over_warp(own.first), sum_over_warp(own.second)};
    if (lane_index() == 0) finishing.finish(c, all);
  }
};

}  // namespace trainer::gpu
