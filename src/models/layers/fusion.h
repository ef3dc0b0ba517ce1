#pragma once

#include <map>
#include <span>

#include "ops/fused_conv.h"
#include "ops/layer_norm.h"
#include "trainer/models/layers/conv.h"

namespace trainer {

namespace cpu {
class MobileBlock;
}

using Layers = std::span<const std::shared_ptr<Layer>>;

/// Describes how a layer fuses with its neighbours. A layer sets the members that apply to it.
struct Fusable {
  using WeightAndBias = std::pair<at::Tensor, at::Tensor>;

  /// Set by a plain container: these layers replace it in the row.
  const std::vector<std::shared_ptr<Layer>>* parts = nullptr;
  /// Runs the layer fused with what it can of those after it. An undefined result declines.
  std::function<at::Tensor(const at::Tensor& input, LayerRow& row)> run{};
  /// A transformer block's pass, which leaves its last addition to the next block's norm.
  std::function<PendingSum(PendingSum input, at::Tensor* attention_input)> advance{};
  /// Folds this layer's scale and shift per channel into the weight of the layer before it
  /// if that has `folds_into` dimensions. The bias may be undefined.
  std::function<WeightAndBias(const at::Tensor& weight, const at::Tensor& bias)> fold{};
  int64_t folds_into = 0;
  /// The activation that the layer ends with. Without `fold`, the layer does nothing else.
  std::optional<Activation> activation{};
  /// Set by a convolution, and by a ChannelGate to the layers that it gives the channels' means.
  const Conv2d* convolution = nullptr;
  const std::vector<std::shared_ptr<Layer>>* gate = nullptr;

  /// Returns an empty Fusable for a layer that does not fuse.
  static Fusable of(Layer& layer) { return layer.fuses() ? layer.fusable() : Fusable{}; }
  bool is_activation() const { return activation && !fold; }
};

/// Runs layers one after another, and lets each take some of those after it into its own kernel.
class LayerRow {
 public:
  /// The ending follows the last layer. If `blocks` is set, each block of a Stage adds its output
  /// to it.
  explicit LayerRow(Layers layers, ConvEpilogue ending = {},
                    std::vector<BlockOutput>* blocks = nullptr);

  /// Runs what is left of the row, or only up to the layer `stop`.
  at::Tensor run(at::Tensor x, const Layer* stop = nullptr);
  /// The row's layers, with nested containers flattened.
  const std::vector<Layer*>& layers() const { return layers_; }

  // The calls below are for the layer that is running.

  /// Runs a child of the running layer as if it stood in that layer's place in the row.
  at::Tensor run_layer(Layer& layer, const at::Tensor& input);
  bool at_end() const { return next_ == layers_.size(); }
  /// Describes how the next layer fuses; empty at the end of the row.
  Fusable next() const { return at_end() ? Fusable{} : Fusable::of(*layers_[next_]); }
  /// The layers after the running one.
  std::span<Layer* const> rest() const { return std::span(layers_).subspan(next_); }
  /// Takes the next layer out of the row, since the caller does its work.
  const Layer* take_next() { return layers_[next_++]; }
  /// The residual add and activation after the last layer. A layer that applies them clears this.
  ConvEpilogue& ending() { return ending_; }
  std::vector<BlockOutput>* blocks() const { return blocks_; }

 private:
  void append(Layers layers);

  std::vector<Layer*> layers_;
  size_t next_ = 0;
  ConvEpilogue ending_;
  std::vector<BlockOutput>* blocks_;
};

/// Returns after(layers(input) + residual), where `residual` may be undefined.
inline at::Tensor forward_fused(Layers layers, const at::Tensor& input,
                                const at::Tensor& residual = {},
                                Activation after = Activation::kNone) {
  return LayerRow(layers, {after, residual}).run(input);
}

/// One layer's weights, packed for our CPU kernels.
struct PackedWeights {
  /// By the layer that is folded into it, or null.
  std::map<const Layer*, PackedConv> alone;
  /// With the rest of the block that it begins, by the block's last layer and its activation.
  std::map<std::tuple<const Layer*, Activation, at::ScalarType, int64_t>,
           std::shared_ptr<const cpu::MobileBlock>>
      in_block;
};

/// While it lives, the model's forward passes without gradients use folded and packed weights on a
/// CPU. Those are made on first use, and do not follow later changes.
class InferenceWeights {
 public:
  explicit InferenceWeights(const Layer& model);
  InferenceWeights(const InferenceWeights&) = delete;
  InferenceWeights& operator=(const InferenceWeights&) = delete;
  ~InferenceWeights();

 private:
  /// Each layer with its previous packed weights, which the destructor restores.
  std::vector<std::pair<Projection*, std::shared_ptr<PackedWeights>>> replaced_;
};

}  // namespace trainer
