#pragma once

#include "models/layers/fusion.h"
#include "trainer/models/classifier.h"

namespace trainer {

/// A model as its trunk, which are its first layers, and the rest.
class SplitModel {
 public:
  /// The trunk ends before the first layer with one of the `later` parameters. Nothing if that
  /// leaves no trunk, or the two parts do not give the model's outputs for an input of this shape.
  static std::optional<SplitModel> before(const std::vector<at::Tensor>& later, Classifier& model,
                                          at::IntArrayRef sample);

  /// The same cut in another model of the same architecture.
  SplitModel for_twin(Classifier& twin) const;

  Layers trunk() const { return Layers(layers_).first(cut_); }
  /// Takes the trunk's output, and gives the logits.
  at::Tensor finish(const at::Tensor& trunk_output) const;

 private:
  explicit SplitModel(Classifier& model) : model_(&model), layers_(model.backbone_layers()) {}

  Classifier* model_;
  std::vector<std::shared_ptr<Layer>> layers_;
  size_t cut_ = 0;
};

}  // namespace trainer
