#pragma once

#include "trainer/models/layers/layer.h"

namespace trainer {

/// Activation checkpointing: `block`'s forward pass, which keeps nothing but its input and is run
/// again for the backward pass. The second run has the first one's random numbers and precision,
/// and leaves running statistics alone.
at::Tensor forward_and_recompute(const std::shared_ptr<Layer>& block, const at::Tensor& input);

}  // namespace trainer
