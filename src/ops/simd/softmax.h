#pragma once

#include "ops/simd/values.h"

namespace trainer::simd {

/// The logits of attention: scale * products + bias.
struct Logits {
  int64_t queries;
  int64_t keys;
  /// The row stride, in whole vectors, of all matrices here but the bias and its gradient.
  int64_t stride;
  /// The products of queries and keys, which the kernels overwrite.
  float* products;
  float scale;
  /// Null if the logits have no bias.
  const float* bias;
  /// For each query, the logarithm of the softmax's denominator.
  float* log_sums;
};

void softmax(const Logits& logits, Values probabilities);

/// Works the probabilities out again, and turns their gradient into the products'. `bias_gradient`
/// may be null, and is added to.
void softmax_gradients(const Logits& logits, const float* upstream, Values probabilities,
                       Values gradient, float* bias_gradient);

}  // namespace trainer::simd
