#pragma once

#include "trainer/models/layers/conv.h"
#include "trainer/models/layers/norm.h"

// Parts of transformers. All keep their channels in the last dimension.

namespace trainer {

struct PendingSum;

/// A learnt factor per channel, on the last dimension.
class LayerScale : public Layer {
 public:
  LayerScale(int64_t channels, double initial);
  at::Tensor forward(const at::Tensor& input) override { return input * gamma_; }
  Fusable fusable() override;
  void reset_parameters() override { gamma_.fill_(initial_); }
  const at::Tensor& gamma() const { return gamma_; }

 private:
  double initial_;
  at::Tensor gamma_;
};

class Mlp : public Sequential {
 public:
  Mlp(int64_t channels, int64_t hidden);
};

struct AttentionOptions {
  /// If false, as in BEiT and VideoMAE, the only biases are the parameters q_bias and v_bias.
  bool bias_on_keys = true;
  double dropout = 0;
  /// If false, the queries, keys and values have no bias.
  bool bias = true;
  /// An optional rotary embedding of queries, keys and values, [N, tokens, 3, heads, C / heads].
  Lambda::Function rotate{};
};

/// Multi-head self-attention over [N, tokens, C].
class Attention : public Layer {
 public:
  Attention(int64_t channels, int64_t heads, const AttentionOptions& options = {});

  void reset_parameters() override;
  at::Tensor forward(const at::Tensor& input) override { return attend(input, std::nullopt); }
  Fusable fusable() override;

 protected:
  /// `input` is [N, ..., tokens, C]. `bias`, [..., heads, tokens, tokens], is added to the logits.
  at::Tensor attend(const at::Tensor& input, const std::optional<at::Tensor>& bias);

 private:
  /// Computes attention without the output projection.
  at::Tensor mix(const at::Tensor& input, const std::optional<at::Tensor>& bias);

  int64_t heads_;
  double dropout_;
  Lambda::Function rotate_;
  at::Tensor query_bias_;
  at::Tensor value_bias_;
  std::shared_ptr<Linear> qkv_;
  std::shared_ptr<Linear> proj_;
};

struct BlockOptions {
  int64_t channels;
  int64_t hidden;
  double norm_eps = 1e-6;
  /// The initial value of a LayerScale on both branches; 0 for none.
  double layer_scale = 0;
  /// Names the scales gamma_1 and gamma_2, as the block's parameters, rather than ls1 and ls2.
  bool owns_scales = false;
  /// If set, it builds the layer that replaces the plain Mlp.
  std::function<std::shared_ptr<Layer>(int64_t channels, int64_t hidden)> make_mlp{};
};

/// Pre-norm attention and MLP, each with a shortcut.
class TransformerBlock : public Layer {
 public:
  TransformerBlock(const BlockOptions& options, std::shared_ptr<Attention> attention,
                   double drop_path);
  at::Tensor forward(const at::Tensor& input) override;
  Fusable fusable() override;
  void reset_parameters() override;

 private:
  /// Runs the block, and leaves the residual add at either end to be fused into the next norm.
  PendingSum advance(PendingSum x, at::Tensor* attention_input);

  double drop_path_;
  std::array<std::shared_ptr<LayerNorm>, 2> norms_;
  /// The attention branch and the MLP branch, each with its LayerScale if there is one.
  std::array<std::vector<std::shared_ptr<Layer>>, 2> branches_;
};

/// Resizes the embeddings [1, rows * columns, C] of a grid bicubically.
at::Tensor resize_grid(const at::Tensor& embeddings, at::IntArrayRef from, at::IntArrayRef to);

}  // namespace trainer
