#pragma once

#include "ops/cpu/product.h"

// Multi-head self-attention, a block of queries at a time, whose probabilities never leave the
// cache.
namespace trainer::cpu {

struct AttentionProblem {
  int64_t batch;
  int64_t tokens;
  int64_t heads;
  int64_t head_width;
  /// [batch][token][query, key or value][head][head_width]
  Values qkv;
  /// Each query's log-sum-exp, [batch][head][token], saved for the backward pass.
  float* log_sums;
  /// Null, or [bias_period][head][token][token]. Sample i takes number i % bias_period.
  float* bias = nullptr;
  int64_t bias_period = 1;
};

/// `output` is [batch][token][head][head_width].
void attend(const AttentionProblem& problem, Values output);
/// `bias_gradient` may be null.
void attention_gradients(const AttentionProblem& problem, Values upstream, Values qkv_gradient,
                         float* bias_gradient);

}  // namespace trainer::cpu
