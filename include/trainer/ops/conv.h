#pragma once

#include <ATen/ATen.h>

// Differentiable convolutions and linear layers. `bias` may be undefined.
namespace trainer {

struct ConvGeometry {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t groups = 1;
};

enum class ConvMethod : uint8_t {
  kLibTorch,
  // These three are cases of one kernel: a matrix product that gathers its rows from the maps.
  kSmallMap,   ///< For an output of a few pixels, where most taps are padding and skipped
  kPointwise,  ///< For a 1x1 kernel
  kUnfolded,
  kWinograd,
  kDepthwise,
};

/// The fastest method that applies on this machine.
ConvMethod choose_conv_method(const at::Tensor& input, const at::Tensor& weight,
                              const ConvGeometry& geometry);

/// A `method` that is given must suit the shapes, as ops/cpu/conv.h describes.
at::Tensor conv2d(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  const ConvGeometry& geometry, std::optional<ConvMethod> method = {});

at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias);

}  // namespace trainer
