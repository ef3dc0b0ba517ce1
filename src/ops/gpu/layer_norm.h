#pragma once

#include "ops/gpu/tiling.h"

// A residual connection and the LayerNorm after it. The residual stream has the type Stream, and a
// branch takes and gives T. The tiling has whole rows.
namespace trainer::gpu {

/// Sums over each row of a block. All its threads must make the same calls.
class RowSums {
 public:
  /// Turns alternate between two halves, so that one barrier serves for each.
  using Shared = std::array<std::array<std::array<float, 2>, kWarps>, 2>;

  TRAINER_DEVICE RowSums(const Tiling& tiling, Shared& shared)
      : shared_(shared), warps_(tiling.across / kWarp) {}

  TRAINER_DEVICE std::array<float, 2> operator()(float first, float second) {
    auto& slots = shared_[turn_ ^= 1];
    const std::array of_warp{sum_over_warp(first), sum_over_warp(second)};
    if (lane_index() == 0) slots[warp_index()] = of_warp;
    sync_block();
    std::array<float, 2> sums{};
    const int begin = warp_index() / warps_ * warps_;
    for (int warp = begin; warp < begin + warps_ && warp < kWarps; ++warp) {
      sums[0] += slots[warp][0];
      sums[1] += slots[warp][1];
    }
    return sums;
  }

 private:
  Shared& shared_;
  int warps_;
  int turn_ = 0;
};

/// The factors of a branch. Either may be null, and is then 1.
struct BranchScales {
  /// Drop path's factor for each sample.
  const float* samples;
  int64_t rows_per_sample;
  /// LayerScale's factor for each channel.
  const float* gamma;

  TRAINER_DEVICE float of_row(int64_t row) const {
    return samples != nullptr ? samples[row / rows_per_sample] : 1;
  }

  TRAINER_DEVICE Floats of_channels(int first) const {
    if (gamma != nullptr) return load(gamma + first);
    Floats ones;
    for_width([&](int i) { ones[i] = 1; });
    return ones;
  }
};

template <class Stream, class T>
struct AddAndNorm {
  using Shared = RowSums::Shared;

  Tiling tiling;
  const Stream* shortcut;
  /// `branch` and `sum` are both null if there is nothing to add.
  const T* branch;
  BranchScales scales;
  const float* weight;
  const float* bias;
  float eps;
  Stream* sum;
  T* normalized;
  /// [rows][2]: the mean and the inverse deviation.
  float* statistics;

  int64_t blocks() const { return divide_up(tiling.rows, tiling.down); }

  TRAINER_DEVICE void operator()(Shared& shared) const {
    const int64_t row = int64_t{block_index()} * tiling.down + tiling.row_in_block();
    const int64_t at = row * tiling.channels + tiling.channel();
    const bool works = tiling.has_work() && row < tiling.rows;
    Floats x{};
    float total = 0;
    if (works) {
      const Pack<Stream> before = load(shortcut + at);
      const Pack<T> added = branch != nullptr ? load(branch + at) : Pack<T>{};
      const float scale = scales.of_row(row);
      const Floats gamma = scales.of_channels(tiling.channel());
      for_width([&](int i) {
        const float scaled = scale * gamma[i] * static_cast<float>(added[i]);
        // Rounded, since the backward pass sees only what is stored.
        x[i] = static_cast<float>(static_cast<Stream>(static_cast<float>(before[i]) + scaled));
        total += x[i];
      });
      if (branch != nullptr) store(x, sum + at);
    }
    RowSums row_sums(tiling, shared);
    const auto channels = static_cast<float>(tiling.channels);
    const float mean = row_sums(total, 0)[0] / channels;
    float squares = 0;
    if (works) for_width([&](int i) { squares += (x[i] - mean) * (x[i] - mean); });
    const float inverse = 1 / std::sqrt(row_sums(squares, 0)[0] / channels + eps);
    if (!works) return;
    const Floats gains = load(weight + tiling.channel());
    const Floats shifts = load(bias + tiling.channel());
    for_width([&](int i) { x[i] = (x[i] - mean) * inverse * gains[i] + shifts[i]; });
    store(x, normalized + at);
    if (tiling.channel() > 0) return;
    statistics[2 * row] = mean;
    statistics[2 * row + 1] = inverse;
  }
};

template <class Stream, class T>
struct AddAndNormBackward {
  struct Shared {
    RowSums::Shared rows;
    ColumnSums columns;
  };

  Tiling tiling;
  const Stream* sum;
  const float* statistics;
  const float* weight;
  BranchScales scales;
  /// The unscaled branch is needed only for gamma's gradient, and is null otherwise.
  const T* branch;
  /// The gradients of the normalised values and, unless null, of the sum.
  const T* upstream;
  const Stream* bypass;
  Stream* shortcut_gradient;
  /// Null if no gradient is wanted for the branch.
  T* branch_gradient;
  /// [chunks][2 or 3][channels], of the gradients of the weight, the bias and, if it learns, gamma.
  float* parts;

  int64_t blocks() const { return tiling.blocks(); }

  TRAINER_DEVICE void operator()(Shared& shared) const {
    const Floats gains = tiling.has_work() ? load(weight + tiling.channel()) : Floats{};
    const auto channels = static_cast<float>(tiling.channels);
    RowSums row_sums(tiling, shared.rows);
    Floats weight_sums{};
    Floats bias_sums{};
    Floats gamma_sums{};
    for (int64_t top = int64_t{tiling.chunk()} * tiling.down; top < tiling.rows;
         top += int64_t{tiling.chunks} * tiling.down) {
      const int64_t row = top + tiling.row_in_block();
      const int64_t at = row * tiling.channels + tiling.channel();
      const bool works = tiling.has_work() && row < tiling.rows;
      Floats unit{};
      Floats gradient{};
      Pack<Stream> added{};
      Pack<T> unscaled{};
      float inverse = 0;
      float total = 0;
      float along = 0;
      if (works) {
        const Pack<Stream> x = load(sum + at);
        const Pack<T> given = load(upstream + at);
        if (bypass != nullptr) added = load(bypass + at);
        if (branch != nullptr) unscaled = load(branch + at);
        const float mean = statistics[2 * row];
        inverse = statistics[2 * row + 1];
        for_width([&](int i) {
          const auto above = static_cast<float>(given[i]);
          unit[i] = (static_cast<float>(x[i]) - mean) * inverse;
          gradient[i] = above * gains[i];
          weight_sums[i] += above * unit[i];
          bias_sums[i] += above;
          total += gradient[i];
          along += gradient[i] * unit[i];
        });
      }
      const std::array<float, 2> sums = row_sums(total / channels, along / channels);
      if (!works) continue;
      for_width([&](int i) {
        gradient[i] =
            (gradient[i] - sums[0] - unit[i] * sums[1]) * inverse + static_cast<float>(added[i]);
      });
      store(gradient, shortcut_gradient + at);
      if (branch_gradient == nullptr) continue;
      const float scale = scales.of_row(row);
      const Floats gamma = scales.of_channels(tiling.channel());
      for_width([&](int i) {
        gamma_sums[i] += gradient[i] * scale * static_cast<float>(unscaled[i]);
        gradient[i] *= scale * gamma[i];
      });
      store(gradient, branch_gradient + at);
    }
    const int64_t vectors = branch != nullptr ? 3 : 2;
    float* const part = parts + tiling.chunk() * vectors * tiling.channels;
    tiling.sum_down(weight_sums, shared.columns, part);
    tiling.sum_down(bias_sums, shared.columns, part + tiling.channels);
    if (branch != nullptr)
      tiling.sum_down(gamma_sums, shared.columns, part + int64_t{2} * tiling.channels);
  }
};

}  // namespace trainer::gpu
