#include "models/mobile_plan.h"

#include <algorithm>
#include <cmath>

namespace trainer::mobile {

int64_t round_channels(double channels, double least_share) {
  const int64_t nearest = std::max<int64_t>(8, static_cast<int64_t>(channels + 4) / 8 * 8);
  return static_cast<double>(nearest) < least_share * channels ? nearest + 8 : nearest;
}

Stages efficientnet_b0() {
  return {{{3, 1, 1, 16, 1, true}}, {{3, 2, 6, 24, 2, true}},  {{5, 2, 6, 40, 2, true}},
          {{3, 2, 6, 80, 3, true}}, {{5, 1, 6, 112, 3, true}}, {{5, 2, 6, 192, 4, true}},
          {{3, 1, 6, 320, 1, true}}};
}

Stages scale(const Stages& stages, double width, double depth, bool fixed_ends,
             double least_share) {
  Stages scaled(stages.size());
  for (size_t i = 0; i < stages.size(); ++i) {
    const bool fixed = fixed_ends && (i == 0 || i + 1 == stages.size());
    for (Block block : stages[i]) {
      block.outputs = round_channels(static_cast<double>(block.outputs) * width, least_share);
      const auto repeats =
          static_cast<int>(std::ceil(std::exchange(block.repeats, 1) * (fixed ? 1 : depth)));
      for (int repeat = 0; repeat < repeats; ++repeat, block.stride = 1) scaled[i].push_back(block);
    }
  }
  return scaled;
}

int64_t count_blocks(const Stages& stages) {
  int64_t count = 0;
  for (const std::vector<Block>& stage : stages) count += std::ssize(stage);
  return count;
}

}  // namespace trainer::mobile
