#pragma once

#include "trainer/ops/activation.h"
#include "trainer/ops/conv.h"

// Convolutions together with the steps after them, which our CPU kernels take while the sums are
// still in registers. A weight with two dimensions makes a linear layer, over the last dimension.
namespace trainer {

/// activation(output + addend). The addend may be undefined.
struct ConvEnding {
  Activation activation = Activation::kNone;
  at::Tensor addend{};
};

/// Differentiable. If `shortcut` holds the input, it may be replaced by an alias whose gradient is
/// added in the convolution's own pass.
at::Tensor fused_conv(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                      const ConvGeometry& geometry, const ConvEnding& ending,
                      std::optional<ConvMethod> method = {}, at::Tensor* shortcut = nullptr);

/// For inference with a weight that stays the same, which is laid out for the kernel only once.
class PackedConv {
 public:
  /// The weight, and the bias or an undefined tensor.
  using Source = std::function<std::pair<at::Tensor, at::Tensor>()>;

  /// `source` is asked again only if an input needs another layout. `like` has its weight's shape.
  at::Tensor operator()(const at::Tensor& input, const at::Tensor& like, const Source& source,
                        const ConvGeometry& geometry, const ConvEnding& ending);

 private:
  /// The method, the type, the packed size and the padding.
  std::tuple<ConvMethod, at::ScalarType, int64_t, int64_t> layout_;
  at::Tensor weight_;
  at::Tensor bias_;
};

}  // namespace trainer
