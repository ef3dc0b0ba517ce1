#pragma once

#include "models/split_model.h"
#include "trainer/models/layers/conv.h"

namespace trainer {

struct LinearHead {
  at::Tensor weight;
  at::Tensor bias;

  at::Tensor operator()(const at::Tensor& features) const {
    return at::linear(features, weight, bias);
  }
};

/// A model seen as features, which timm calls pre-logits, and a linear head on them.
class Backbone {
 public:
  /// Throws InputError if the model does not end in a linear layer with a bias.
  explicit Backbone(Classifier& model);
  /// A plain() one, or nothing for a model that has no features. `sample` is the shape of one
  /// input. With `last_blocks`, the features are what enters those blocks, if the model can be
  /// split there: its class token, or else its mean. The head does not take them.
  static std::optional<Backbone> if_any(Classifier& model, at::IntArrayRef sample,
                                        int last_blocks = 0);

  /// The same with only the plain pre-logits, by which pictures are compared. The head may take
  /// more.
  Backbone plain() const;

  Classifier& model() const { return model_; }
  int64_t width() const { return width_; }
  /// Runs the model in evaluation mode. The pre-logits are [N, width()] in float32; of a model with
  /// two heads, they are the mean of what each takes.
  HeadOutputs run(const at::Tensor& images) const;
  /// Makes the features of a backbone with `last_blocks` from what enters those.
  at::Tensor pooled(const at::Tensor& trunk_output) const;
  /// The layers whose output that is; empty without `last_blocks`.
  Layers trunk() const { return split_ ? split_->trunk() : Layers(); }
  /// Copies the head to the host. Of two heads, it takes the first.
  LinearHead head() const;
  void set_head(const LinearHead& head) const;
  /// Hashes all tensors but the head's, which are all that the features depend on.
  uint32_t checksum() const;

 private:
  Classifier& model_;
  std::vector<const Linear*> heads_;
  int64_t width_;
  std::optional<SplitModel> split_;
  bool has_class_token_ = false;
};

}  // namespace trainer
