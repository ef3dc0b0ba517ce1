#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "trainer/ops/activation_kind.h"

#ifdef __CUDACC__
#define TRAINER_KERNEL __host__ __device__ __forceinline__
#else
#define TRAINER_KERNEL [[gnu::always_inline]] inline
#endif

// The passes of BatchNorm + residual + activation, and a GPU thread's share of each, which a CPU
// can run too. Their vector form is in simd/batch_norm.cpp. No pass needs atomics.
namespace trainer::norm {

enum class Pass : uint8_t {
  kStatistics,  ///< Sums the input and its square, both relative to the first row
  kForward,
  kGradientSums,  ///< Sums the gradient before the activation, and its product with the input
  kBackward,
};

/// The rows of a table of numbers for each channel.
enum Row : uint8_t { kMean, kInverseDeviation, kScale, kBias, kMeanGradient, kProjection, kRows };

/// Maps are [rows][channels]. A pass leaves those null that it does not use.
template <class T>
struct Problem {
  int64_t rows;
  int64_t channels;
  Activation activation;
  const T* input;
  const float* table;
  /// Forwards, the residual. Backwards, the output, which tells ReLU's slope after a residual.
  const T* other = nullptr;
  const T* upstream = nullptr;
  /// The output, or the input's gradient.
  T* result = nullptr;
  T* residual_gradient = nullptr;
  /// [chunks][2][channels], zeroed beforehand.
  float* sums = nullptr;
};

// The comparisons are those of LibTorch, and let NaN through as it does.
TRAINER_KERNEL float activated(Activation activation, float z) {
  const auto up_to_six = [](float v) { return v < 0 ? 0 : (v > 6 ? 6 : v); };
  switch (activation) {
    case Activation::kRelu: return z < 0 ? 0 : z;
    case Activation::kRelu6: return up_to_six(z);
    case Activation::kSilu: return z / (1 + expf(-z));
    case Activation::kHardSwish: return z * up_to_six(z + 3) * (1.0F / 6);
    default: return z;
  }
}

TRAINER_KERNEL float before_activation(Activation activation, float z, float upstream) {
  switch (activation) {
    case Activation::kRelu: return z <= 0 ? 0 : upstream;
    case Activation::kRelu6: return z <= 0 || z >= 6 ? 0 : upstream;
    case Activation::kSilu: {
      const float sigmoid = 1 / (1 + expf(-z));
      return upstream * sigmoid * (1 + z * (1 - sigmoid));
    }
    case Activation::kHardSwish:
      return z <= -3 ? 0 : (z < 3 ? upstream * (z * (1.0F / 3) + 0.5F) : upstream);
    default: return upstream;
  }
}

/// What one of chunks x channels GPU threads does. Neighbours read neighbouring memory.
template <Pass kPass, class T>
TRAINER_KERNEL void run_thread(const Problem<T>& p, int64_t chunks, int64_t thread) {
  const int64_t chunk = thread / p.channels;
  const int64_t c = thread % p.channels;
  const auto number = [&](Row row) { return p.table[row * p.channels + c]; };
  const float mean = kPass == Pass::kStatistics ? static_cast<float>(p.input[c]) : number(kMean);
  const float scale = number(kScale);
  const float bias = number(kBias);
  const float mean_gradient = number(kMeanGradient);
  const float projection = number(kProjection);
  float first = 0;
  float second = 0;
  for (int64_t row = chunk; row < p.rows; row += chunks) {
    const int64_t at = row * p.channels + c;
    const auto read = [&](const T* map) { return static_cast<float>(map[at]); };
    const float centered = read(p.input) - mean;
    if constexpr (kPass == Pass::kStatistics) {
      first += centered;
      second += centered * centered;
    } else if constexpr (kPass == Pass::kForward) {
      float z = centered * scale + bias;
      if (p.other != nullptr) z += read(p.other);
      p.result[at] = static_cast<T>(activated(p.activation, z));
    } else {
      const float z = p.other != nullptr ? read(p.other) : centered * scale + bias;
      const float gradient = before_activation(p.activation, z, read(p.upstream));
      if constexpr (kPass == Pass::kGradientSums) {
        first += gradient;
        second += gradient * centered;
      } else {
        p.result[at] = static_cast<T>((gradient - mean_gradient - centered * projection) * scale);
        if (p.residual_gradient != nullptr) p.residual_gradient[at] = static_cast<T>(gradient);
      }
    }
  }
  if constexpr (kPass == Pass::kStatistics || kPass == Pass::kGradientSums) {
    float* sums = p.sums + 2 * chunk * p.channels + c;
    sums[0] += first;
    sums[p.channels] += second;
  }
}

/// The step between two passes, which fills the table from the sums over all chunks.
struct Settlement {
  int64_t rows;
  int64_t channels;
  /// Whether the batch's own statistics are used, rather than the running ones.
  bool learns;
  const float* sums;  ///< [2][channels]
  float* table;

  // Forwards.
  const float* first_row = nullptr;
  const float* weight = nullptr;
  const float* bias = nullptr;
  float* running_mean = nullptr;
  float* running_variance = nullptr;
  double momentum = 0;
  double eps = 0;
  // Backwards.
  float* weight_gradient = nullptr;

  TRAINER_KERNEL void operator()(int64_t c) const {
    const auto set = [&](Row row, double value) {
      table[row * channels + c] = static_cast<float>(value);
    };
    const auto count = static_cast<double>(rows);
    if (weight_gradient != nullptr) {
      const double inverse = table[kInverseDeviation * channels + c];
      weight_gradient[c] = static_cast<float>(sums[channels + c] * inverse);
      set(kMeanGradient, learns ? sums[c] / count : 0);
      set(kProjection, learns ? sums[channels + c] * inverse * inverse / count : 0);
      return;
    }
    double mean = running_mean[c];
    double variance = running_variance[c];
    if (learns) {
      const double offset = sums[c] / count;
      mean = first_row[c] + offset;
      variance = sums[channels + c] / count - offset * offset;
      if (variance < 0) variance = 0;
      running_mean[c] += static_cast<float>(momentum * (mean - running_mean[c]));
      running_variance[c] +=
          static_cast<float>(momentum * (variance * count / (count - 1) - running_variance[c]));
    }
    const double inverse = 1 / sqrt(variance + eps);
    set(kMean, mean);
    set(kInverseDeviation, inverse);
    set(kScale, weight[c] * inverse);
    set(kBias, bias[c]);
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

// These queue work on the current CUDA stream. Only a CUDA build defines them.
template <class T>
void launch(Pass pass, const Problem<T>& problem, int64_t chunks);
void launch(const Settlement& settlement);

}  // namespace trainer::norm
