#include "trainer/models/layers/layer.h"

#include "trainer/models/layers/recompute.h"

namespace trainer {

at::Tensor Sequential::forward(const at::Tensor& input) {
  at::Tensor x = input;
  for (const auto& layer : layers_) x = layer->forward(x);
  return x;
}

at::Tensor Stage::forward(const at::Tensor& input) {
  if (!checkpointing_ || !at::GradMode::is_enabled()) return Sequential::forward(input);
  at::Tensor x = input;
  for (const auto& block : layers()) x = forward_and_recompute(block, x);
  return x;
}

}  // namespace trainer
