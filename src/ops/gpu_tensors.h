#pragma once

#include <ATen/ATen.h>

#include "device/accelerator.h"
#include "ops/gpu/launch.h"

// Conversions from tensors to the raw memory that the GPU kernels take.
namespace trainer::gpu {

/// Returns the tensor's address for the next kernel launch, or null if it is undefined.
template <class T = float>
T* address_of(const at::Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  TORCH_INTERNAL_ASSERT(tensor.scalar_type() == c10::CppTypeToScalarType<T>());
  return static_cast<T*>(accelerator::kernel_address(tensor));
}

/// Whether a tensor is on a GPU, of a type that with_type() takes, and not empty.
inline bool suits_kernels(const at::Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  return accelerator::holds(tensor) && tensor.numel() > 0 &&
         (type == at::kFloat || type == at::kHalf || type == at::kBFloat16);
}

/// Whether the kernels take these maps: channels-last, in whole packs that a PixelGrid can count.
inline bool suits_map_kernels(const at::Tensor& maps) {
  return suits_kernels(maps) && maps.dim() == 4 &&
         maps.is_contiguous(at::MemoryFormat::ChannelsLast) && maps.size(1) % kWidth == 0 &&
         maps.numel() / kWidth < INT_MAX - kThreads;
}

/// A tensor that a Tiling can walk: itself if it is laid out so and aligned, and else a copy.
inline at::Tensor tileable(const at::Tensor& tensor,
                           at::MemoryFormat format = at::MemoryFormat::Contiguous) {
  if (!tensor.defined()) return tensor;
  const bool aligned = tensor.storage_offset() * tensor.element_size() % alignof(Floats) == 0;
  return aligned ? tensor.contiguous(format) : tensor.clone(format);
}

template <class Use>
void with_type(at::ScalarType type, const Use& use) {
  if (type == at::kHalf) return use(at::Half());
  if (type == at::kBFloat16) return use(at::BFloat16());
  use(float{});
}

}  // namespace trainer::gpu
