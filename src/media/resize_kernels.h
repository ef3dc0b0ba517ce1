#pragma once

#include <algorithm>
#include <vector>

#include "trainer/media/image.h"

namespace trainer::resampling {

/// The fixed-point filter along one axis. Output i is the sum over k < count[i] of
/// weights_of(i)[k] * input[first[i] + k], shifted right by `shift`.
struct Filter {
  std::vector<int> first;
  std::vector<int> count;
  /// Each output's weights are padded with zeros to `stride`, a multiple of 4.
  std::vector<int16_t> weights;
  ptrdiff_t stride = 0;
  int shift = 0;

  const int16_t* weights_of(int output) const { return weights.data() + output * stride; }
  int rounding() const { return 1 << (shift - 1); }
  uint8_t to_byte(int sum) const { return std::clamp((sum + rounding()) >> shift, 0, 255); }
};

/// In both passes, row 0 of the intermediate image stands for row `top` of the source.
using Pass = void (*)(const Image& input, const Filter& filter, int top, Image& output);

#ifdef __x86_64__
void horizontal_avx2(const Image& input, const Filter& filter, int top, Image& output);
void vertical_avx2(const Image& input, const Filter& filter, int top, Image& output);
#endif

}  // namespace trainer::resampling
