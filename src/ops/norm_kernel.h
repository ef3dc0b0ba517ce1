#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ops/portable.h"
#include "trainer/ops/activation_kind.h"

// The passes of BatchNorm + residual + activation, which simd/batch_norm.cpp and gpu/batch_norm.h
// carry out, and the step between them.
namespace trainer::norm {

enum class Pass : uint8_t {
  kStatistics,  ///< Sums the input and its square, both relative to the first row
  kForward,
  kGradientSums,  ///< Sums the gradient before the activation, and its product with the input
  kBackward,
};

/// The rows of a table of numbers for each channel.
enum Row : uint8_t { kMean, kInverseDeviation, kScale, kBias, kMeanGradient, kProjection, kRows };

/// The operands of a CPU pass. Maps are [rows][channels], and null if the pass does not use them.
struct Problem {
  int64_t rows;
  int64_t channels;
  Activation activation;
  const void* input;
  const float* table;
  /// Forwards, the residual. Backwards, the output, which tells ReLU's slope after a residual.
  const void* other = nullptr;
  const void* upstream = nullptr;
  /// The output, or the input's gradient.
  void* result = nullptr;
  void* residual_gradient = nullptr;
  /// [2][channels], which a pass adds to.
  float* sums = nullptr;
};

/// The rows of a part's sums. Forwards, the first two are relative to the third.
enum PartRow : uint8_t { kFirst, kSecond, kOrigin, kPartRows };

struct Sums {
  double first = 0;
  double second = 0;
};

/// The step between two passes, which fills the table from the sums.
struct Finishing {
  /// The number of rows on one rank.
  int64_t rows;
  int64_t channels;
  bool backwards;
  /// Whether the batch's own statistics are used, rather than the running ones.
  bool learns;
  float* table;
  /// [part_count][kPartRows][channels]: some of one rank's rows each, or else each rank's total.
  const float* parts;
  int64_t part_count;
  int64_t ranks;
  /// If set, the table is left alone, and this gets the part that the other ranks need.
  float* total;

  // These are set for the forward pass.
  const float* weight = nullptr;
  const float* bias = nullptr;
  float* running_mean = nullptr;
  float* running_variance = nullptr;
  /// The counter of batches to increment, or null.
  int64_t* batches = nullptr;
  double momentum = 0;
  double eps = 0;
  // The backward pass writes this rank's own gradients here; null if the parts are the ranks'.
  float* weight_gradient = nullptr;
  float* bias_gradient = nullptr;

  /// Sums every `step`-th part from `begin`, relative to the origin of part 0.
  TRAINER_PORTABLE Sums add_up(int64_t c, int64_t begin = 0, int64_t step = 1) const {
    Sums sums;
    for (int64_t i = begin; i < part_count; i += step) {
      const float* const part = parts + i * kPartRows * channels + c;
      const double shift = backwards || ranks == 1 ? 0 : part[kOrigin * channels] - origin(c);
      const double first = part[0] + static_cast<double>(rows) * shift;
      sums.first += first;
      sums.second += part[kSecond * channels] + shift * (part[0] + first);
    }
    return sums;
  }

  TRAINER_PORTABLE void finish(int64_t c, Sums sums) const {
    if (weight_gradient != nullptr) {
      weight_gradient[c] =
          static_cast<float>(sums.second * table[kInverseDeviation * channels + c]);
      bias_gradient[c] = static_cast<float>(sums.first);
    }
    if (total != nullptr) {
      total[c] = static_cast<float>(sums.first);
      total[kSecond * channels + c] = static_cast<float>(sums.second);
      total[kOrigin * channels + c] = backwards ? 0 : static_cast<float>(origin(c));
    } else if (backwards) {
      const double inverse = table[kInverseDeviation * channels + c];
      set(kMeanGradient, c, learns ? sums.first / count() : 0);
      set(kProjection, c, learns ? sums.second * inverse * inverse / count() : 0);
    } else {
      finish_statistics(c, sums);
    }
  }

  TRAINER_PORTABLE void finish_statistics(int64_t c, Sums sums) const {
    double mean = running_mean[c];
    double variance = running_variance[c];
    if (learns) {
      const double offset = sums.first / count();
      mean = origin(c) + offset;
      variance = sums.second / count() - offset * offset;
      if (variance < 0) variance = 0;
      running_mean[c] += static_cast<float>(momentum * (mean - running_mean[c]));
      running_variance[c] +=
          static_cast<float>(momentum * (variance * count() / (count() - 1) - running_variance[c]));
      if (c == 0 && batches != nullptr) ++*batches;
    }
    const double inverse = 1 / sqrt(variance + eps);
    set(kMean, c, mean);
    set(kInverseDeviation, c, inverse);
    set(kScale, c, weight[c] * inverse);
    set(kBias, c, bias[c]);
  }

  TRAINER_PORTABLE double count() const { return static_cast<double>(rows * ranks); }
  TRAINER_PORTABLE double origin(int64_t c) const { return parts[kOrigin * channels + c]; }
  TRAINER_PORTABLE void set(Row row, int64_t c, double value) const {
    table[row * channels + c] = static_cast<float>(value);
  }
};

/// Calls `use` with the pass as a compile-time constant.
template <class Use>
void with_constant(Pass pass, const Use& use) {
  switch (pass) {
    case Pass::kStatistics: return use(std::integral_constant<Pass, Pass::kStatistics>{});
    case Pass::kForward: return use(std::integral_constant<Pass, Pass::kForward>{});
    case Pass::kGradientSums: return use(std::integral_constant<Pass, Pass::kGradientSums>{});
    case Pass::kBackward: return use(std::integral_constant<Pass, Pass::kBackward>{});
  }
}

}  // namespace trainer::norm
