#pragma once

#include <ATen/ATen.h>

// Switches between our kernels and LibTorch's, for the whole process.
namespace trainer {

enum class FastPath : uint8_t { kConvolution, kBatchNorm, kChannelGate, kAggregation };

void set_fast_kernels(bool enabled);
void set_fast_path(FastPath path, bool enabled);
bool uses(FastPath path);

/// Whether this processor runs the kernels of ops/simd.
bool has_simd_kernels();
/// Whether their matrix products are also the faster ones, which with AVX-512 they are not.
bool has_simd_products();
/// Whether `maps` is float32 in host memory, with whole vectors of channels.
bool suits_simd_kernels(const at::Tensor& maps);

}  // namespace trainer
