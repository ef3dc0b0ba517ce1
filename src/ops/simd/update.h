#pragma once

#include <array>
#include <cstdint>

#include "ops/update_formulas.h"

namespace trainer::simd {

/// The numbers that all spans of an update share.
struct UpdateNumbers {
  float lr;
  float a;
  float b;
  float c;
  /// The formula sees the gradient times `scale`, and at most `limit` in magnitude.
  float scale;
  float limit;
  /// How far an average goes towards the new weight.
  float average_share;
};

/// A run of one parameter's elements.
struct UpdateSpan {
  int64_t size;
  float* weight;
  const float* gradient;
  float* first;
  float* second;
  /// The weight's EMA, or null.
  float* average;
  float factor;
};

using UpdateSums = std::array<float, formula::kSums>;

/// A formula's argument. It holds references, so that only the memory that is named gets moved.
struct UpdateElement : UpdateNumbers {
  void sum_products(int k, float x, float y) { sums[k] = x * y; }
  void sum_squares(int k, float x) { sums[k] = x * x; }

  float& weight;
  float& first;
  float& second;
  float gradient;
  float factor;
  UpdateSums sums{-0.0F, -0.0F, -0.0F, -0.0F};  // adding -0 compiles to nothing
};

/// Runs the formula over the span, on this thread.
UpdateSums update_span(const formula::Any& formula, const UpdateNumbers& numbers,
                       const UpdateSpan& span);

}  // namespace trainer::simd
