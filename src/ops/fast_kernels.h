#pragma once

#include <ATen/ATen.h>

// Switches between our kernels and LibTorch's, for the whole process.
namespace trainer {

enum class FastPath : uint8_t {
  kConvolution,
  kBatchNorm,
  kChannelGate,
  kAggregation,
  kMaxPool,
  kLayerNorm,
  kAttention,
  // These three are a GPU's alone.
  kGelu,
  kUpload,
  kUpdate
};

void set_fast_kernels(bool enabled);
void set_fast_path(FastPath path, bool enabled);
bool uses(FastPath path);

/// Turns our kernels off while it lives.
class WithoutFastKernels {
 public:
  WithoutFastKernels();
  WithoutFastKernels(const WithoutFastKernels&) = delete;
  WithoutFastKernels& operator=(const WithoutFastKernels&) = delete;
  ~WithoutFastKernels();

 private:
  unsigned before_;
};

/// Whether this processor has AVX2 or AVX-512, for our vector kernels.
bool has_simd_kernels();
/// Whether the vector kernels take `maps`: float32 or bfloat16 in host memory, and not empty.
bool suits_simd_kernels(const at::Tensor& maps);

}  // namespace trainer
