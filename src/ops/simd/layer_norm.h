#pragma once

#include "ops/simd/rows.h"

namespace trainer::simd {

struct LayerNormRows {
  Rows rows;
  Values input;
  const float* weight;
  /// [row][the mean, and the inverse of the deviation]
  float* statistics;
};

void layer_norm_forward(const LayerNormRows& norm, const float* bias, float eps, Values output);

/// `bypass`, if not null, is a gradient that reaches the input another way. The rows' shares of the
/// weight's gradient and of the bias's are added to `sums`, one after the other.
void layer_norm_gradients(const LayerNormRows& norm, Values upstream, Values bypass, Values result,
                          float* sums);

}  // namespace trainer::simd
