#pragma once

#include "models/layers/fusion.h"

namespace trainer {

/// Runs an inverted residual block as one kernel, if `first` and the next layers of the row make
/// one: perhaps a 1x1 convolution, a depthwise one, perhaps a ChannelGate, and another 1x1. Each
/// may have a norm and an activation. The result is undefined if they do not.
at::Tensor run_mobile_block(const Conv2d& first, const at::Tensor& input, LayerRow& row,
                            PackedWeights& packed);

}  // namespace trainer
