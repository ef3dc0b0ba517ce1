#pragma once

#include "ops/cpu/gather.h"

// Helpers for kDirect, shared by direct.cpp and direct_gradient.cpp.
namespace trainer::cpu {

inline int64_t group_inputs(const ConvShape& s) { return s.inputs / s.groups; }
inline int64_t group_outputs(const ConvShape& s) { return s.outputs / s.groups; }
inline int64_t filter_size(const ConvShape& s) { return s.kernel * s.kernel * group_inputs(s); }

/// Splitting floats for AMX pays only if each is then used many times.
inline Packing packing_of(const ConvShape& s) {
  const bool large = std::min(group_inputs(s), group_outputs(s)) >= 96 && s.out_pixels() >= 256;
  return large ? Packing{s.type, simd::target().has_amx} : Packing::usual(s.type);
}

inline std::vector<Segment> segments_of(const ConvShape& s, const Gather& gather) {
  std::vector<Segment> segments;
  segments.reserve(gather.taps.size());
  for (const Tap& tap : gather.taps)
    segments.push_back({gather.source.offset(0, tap.down, tap.right), tap.index * group_inputs(s)});
  return segments;
}

void direct_weight_gradient(const ConvShape& s, Values upstream, Values input, float* gradient);

}  // namespace trainer::cpu
