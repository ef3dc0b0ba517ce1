#pragma once

#include "trainer/ops/activation.h"
#include "trainer/ops/conv.h"

// Convolutions together with the steps after them, which our CPU kernels take while the sums are
// still in registers. A weight with two dimensions makes a linear layer, over the last dimension.
namespace trainer {

/// The epilogue of a convolution: activation(output + addend). The addend may be undefined.
struct ConvEpilogue {
  Activation activation = Activation::kNone;
  at::Tensor addend{};
};

/// It is differentiable. A `shortcut` that holds the input may be replaced by an alias whose
/// gradient is added in the convolution's own pass.
at::Tensor fused_conv(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                      const ConvGeometry& geometry, const ConvEpilogue& ending,
                      std::optional<ConvMethod> method = {}, at::Tensor* shortcut = nullptr);

/// A convolution for inference, whose constant weight is packed for the kernel only once.
class PackedConv {
 public:
  /// The weight, and the bias or an undefined tensor.
  using Source = std::function<std::pair<at::Tensor, at::Tensor>()>;

  /// `source` is asked again only if an input needs another layout. `like` has its weight's shape.
  at::Tensor operator()(const at::Tensor& input, const at::Tensor& like, const Source& source,
                        const ConvGeometry& geometry, const ConvEpilogue& ending);

 private:
  /// The method, the type, the packed size and the padding.
  std::tuple<ConvMethod, at::ScalarType, int64_t, int64_t> layout_;
  at::Tensor weight_;
  at::Tensor bias_;
};

}  // namespace trainer
