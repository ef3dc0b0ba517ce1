#include "trainer/models/layers/layer.h"

#include "models/layers/fusion.h"
#include "models/layers/tap.h"
#include "trainer/models/layers/recompute.h"

namespace trainer {

at::Tensor Sequential::forward(const at::Tensor& input) { return forward_fused(layers_, input); }

at::Tensor Stage::forward(const at::Tensor& input) {
  if (!checkpointing_ || !at::GradMode::is_enabled() || MapTap::is_open())
    return MapTap::offer_stage(Sequential::forward(input));
  at::Tensor x = input;
  for (const auto& block : layers()) x = forward_and_recompute(block, x);
  return x;
}

}  // namespace trainer
