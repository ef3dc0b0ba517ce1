#include "models/layers/fusion.h"

namespace trainer {

LayerRow::LayerRow(Layers layers, ConvEpilogue ending, std::vector<BlockOutput>* blocks)
    : ending_(std::move(ending)), blocks_(blocks) {
  append(layers);
}

void LayerRow::append(Layers layers) {
  for (const auto& layer : layers) {
    if (const auto* parts = Fusable::of(*layer).parts) {
      append(*parts);
    } else {
      layers_.push_back(layer.get());
    }
  }
}

at::Tensor LayerRow::run(at::Tensor x, const Layer* stop) {
  while (!at_end() && layers_[next_] != stop) x = run_layer(*layers_[next_++], x);
  if (!at_end()) return x;
  return activate(ending_.addend.defined() ? x + ending_.addend : x, ending_.activation);
}

at::Tensor LayerRow::run_layer(Layer& layer, const at::Tensor& input) {
  const Fusable own = Fusable::of(layer);
  if (own.advance) {
    PendingSum sum = own.advance({input}, nullptr);
    for (; const auto advance = next().advance; take_next()) sum = advance(std::move(sum), nullptr);
    return sum.total();
  }
  if (at::Tensor output = own.run ? own.run(input, *this) : at::Tensor(); output.defined())
    return output;
  if (!at_end() || !ending_.addend.defined()) return layer.forward(input);
  const ConvEpilogue ending = std::exchange(ending_, {});
  return layer.forward_adding(input, ending.addend, ending.activation);
}

InferenceWeights::InferenceWeights(const Layer& model) {
  model.for_each<Projection>([&](Projection& layer) {
    replaced_.emplace_back(&layer, std::exchange(layer.packed_, std::make_shared<PackedWeights>()));
  });
}

InferenceWeights::~InferenceWeights() {
  for (auto& [layer, earlier] : replaced_) layer->packed_ = std::move(earlier);
}

}  // namespace trainer
