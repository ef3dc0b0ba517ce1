#pragma once

#include <cstdint>
#include <vector>

#include "trainer/ops/activation.h"

// The tables of networks made of inverted bottlenecks, and their scaling.

namespace trainer::mobile {

enum class Kind : uint8_t {
  kInverted,
  kFused,      ///< One full convolution expands and filters
  kUniversal,  ///< MobileNetV4's, whose depthwise convolutions may each be left out
  kConv,
  kConvWithShortcut,
};

struct Block {
  int64_t kernel;
  int64_t stride;
  double expansion;
  int64_t outputs;
  /// How many times the block is repeated. Only the first repeat strides.
  int repeats = 1;
  bool squeeze_excite = false;
  /// kNone picks the network's activation.
  Activation activation = Activation::kNone;
  Kind kind = Kind::kInverted;
  /// The kernel size of a universal block's depthwise convolution before the expansion.
  int64_t first_kernel = 0;
};

using Stages = std::vector<std::vector<Block>>;

/// Rounds to the nearest multiple of 8, or up if that would keep less than `least_share`.
int64_t round_channels(double channels, double least_share = 0.9);

Stages efficientnet_b0();

/// Scales the widths and the repeats, and lists each repeat as a block of its own. With
/// `fixed_ends`, the first and last stages keep their depth.
Stages scale(const Stages& stages, double width, double depth, bool fixed_ends = false,
             double least_share = 0.9);

int64_t count_blocks(const Stages& stages);

}  // namespace trainer::mobile
