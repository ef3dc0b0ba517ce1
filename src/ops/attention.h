#pragma once

#include <ATen/ATen.h>

namespace trainer {

/// Differentiable multi-head self-attention, from [N, tokens, 3, heads, width] to
/// [N, tokens, heads, width]. `bias` may be undefined, or else is [B, heads, tokens, tokens]:
/// sample i adds number i % B to its logits.
at::Tensor self_attention(const at::Tensor& qkv, const at::Tensor& bias, double dropout);

}  // namespace trainer
