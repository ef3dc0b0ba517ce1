#include "trainer/models/layers/layer.h"

#include "models/layers/fusion.h"
#include "trainer/models/layers/recompute.h"

namespace trainer {

at::Tensor Sequential::forward(const at::Tensor& input) { return forward_fused(layers_, input); }

Fusable Layer::fusable() { return {}; }

Fusable Sequential::fusable() { return {.parts = &layers_}; }

Fusable Activate::fusable() { return {.activation = activation_}; }

Fusable Stage::fusable() {
  return {.run = [this](at::Tensor x, const LayerRow& row) {
    if (row.blocks() == nullptr) return at::Tensor();
    for (const auto& block : layers()) {
      BlockOutput& kept = row.blocks()->emplace_back();
      const auto advance = Fusable::of(*block).advance;
      x = kept.output = advance ? advance({x}, &kept.attention_input).total() : block->forward(x);
    }
    return x;
  }};
}

at::Tensor Stage::forward(const at::Tensor& input) {
  if (!checkpointing_ || !at::GradMode::is_enabled()) return Sequential::forward(input);
  at::Tensor x = input;
  for (const auto& block : layers()) x = forward_and_recompute(block, x);
  return x;
}

}  // namespace trainer
