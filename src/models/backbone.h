#pragma once

#include "trainer/models/classifier.h"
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
  /// Nothing for a model that has no features. `sample` is the shape of one input.
  static std::optional<Backbone> if_any(Classifier& model, at::IntArrayRef sample);

  Classifier& model() const { return model_; }
  int64_t width() const { return heads_[0]->weight().size(1); }
  /// [N, width()], in evaluation mode. Of a model with two heads, the mean of what each takes.
  at::Tensor features(const at::Tensor& images) const;
  /// The same for the one forward pass that `pass` makes.
  at::Tensor features_during(const std::function<void()>& pass) const;
  /// A copy on the host, of the first if there are two.
  LinearHead head() const;
  void set_head(const LinearHead& head) const;
  /// Of all the tensors that the features depend on.
  uint32_t checksum() const;

 private:
  Classifier& model_;
  std::vector<const Linear*> heads_;
};

}  // namespace trainer
