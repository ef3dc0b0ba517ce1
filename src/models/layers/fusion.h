#pragma once

#include <map>
#include <span>

#include "ops/fused_conv.h"
#include "trainer/models/layers/layer.h"

namespace trainer {

/// after(the layers in a row + residual), where `residual` may be undefined. On a CPU, a
/// convolution or linear layer takes the activation and the residual that follow it into its own
/// kernel. On a GPU, a transformer block leaves its last addition to the next one's norm.
at::Tensor forward_fused(std::span<const std::shared_ptr<Layer>> layers, const at::Tensor& input,
                         const at::Tensor& residual = {}, Activation after = Activation::kNone);

/// A model's weights as inference on a CPU wants them: with each BatchNorm or LayerScale folded
/// into the layer before it, and packed. They are made on first use, and do not follow later
/// changes.
class InferenceWeights {
 public:
  /// While it lives, this thread's forward passes without gradients use them.
  class InUse {
   public:
    explicit InUse(InferenceWeights& weights);
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;
    ~InUse();

   private:
    InferenceWeights* outer_;
  };

 private:
  friend class Fusion;

  /// By the layer and the one, if any, that is folded into it.
  std::map<std::pair<const Layer*, const Layer*>, PackedConv> packed_;
};

}  // namespace trainer
