#pragma once

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>

#include "ops/simd/values.h"

// Conversions from tensors to the raw memory that the CPU kernels take.
namespace trainer {

inline constexpr auto kPixelMajor = at::MemoryFormat::ChannelsLast;

inline simd::Type type_of(const at::Tensor& tensor) {
  TORCH_INTERNAL_ASSERT(tensor.scalar_type() == at::kFloat ||
                        tensor.scalar_type() == at::kBFloat16);
  return tensor.scalar_type() == at::kFloat ? simd::Type::kFloat : simd::Type::kBFloat16;
}

// An undefined tensor gives null.

inline simd::Values values_of(const at::Tensor& tensor) {
  return tensor.defined() ? simd::Values{tensor.data_ptr(), type_of(tensor)} : simd::Values{};
}

template <class T = float>
T* data_or_null(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.data_ptr<T>() : nullptr;
}

/// Wraps a tensor for an autograd function, which takes no undefined tensor.
inline std::optional<at::Tensor> if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

/// Whether a parameter, which may be undefined, is float32 in host memory.
inline bool in_host_floats(const at::Tensor& parameter) {
  return !parameter.defined() || (parameter.is_cpu() && parameter.scalar_type() == at::kFloat);
}

/// The type in which a CPU multiplies `input`.
inline at::ScalarType product_type(const at::Tensor& input) {
  return at::autocast::is_autocast_enabled(at::kCPU) ? at::autocast::get_autocast_dtype(at::kCPU)
                                                     : input.scalar_type();
}

}  // namespace trainer
