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

  int64_t width() const { return heads_[0]->weight().size(1); }
  /// [N, width()], in evaluation mode. Of a model with two heads, the mean of what each takes.
  at::Tensor features(const at::Tensor& images) const;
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
