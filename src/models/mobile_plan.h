#pragma once

#include <cstdint>
#include <vector>

#include "trainer/ops/activation.h"

// The tables of networks made of inverted bottlenecks, and their scaling.

namespace trainer::mobile {

struct Block {
  int64_t kernel;
  int64_t stride;
  double expansion;
  int64_t outputs;
  /// Only the first of them strides.
  int repeats = 1;
  bool squeeze_excite = false;
  /// kNone: the network's.
  Activation activation = Activation::kNone;
};

using Stages = std::vector<std::vector<Block>>;

/// The nearest multiple of 8 that loses no more than a tenth.
int64_t round_channels(double channels);

Stages efficientnet_b0();

/// Scales the widths and the repeats, and lists each repeat as a block of its own. With
/// `fixed_ends`, the first and last stages keep their depth.
Stages scale(const Stages& stages, double width, double depth, bool fixed_ends = false);

int64_t count_blocks(const Stages& stages);

}  // namespace trainer::mobile
