#pragma once

#include "ops/cpu/conv.h"

namespace trainer::cpu {

struct MapShape {
  int64_t height;
  int64_t width;
  int64_t channels;

  int64_t offset(int64_t sample, int64_t y, int64_t x) const {
    return ((sample * height + y) * width + x) * channels;
  }
};

struct Tap {
  int64_t down;
  int64_t right;
  /// The tap's position in the kernel.
  int64_t index;
};

/// A grid of target pixels that all gather through the same taps. Point (y, x) is the target's
/// pixel (top, left) + target_step * (y, x), and reads the source at source_step * (y, x) + tap.
struct Gather {
  MapShape source;
  MapShape target;
  int64_t height;
  int64_t width;
  int64_t source_step = 1;
  int64_t target_step = 1;
  int64_t top = 0;
  int64_t left = 0;
  std::vector<Tap> taps{};

  int64_t target_offset(int64_t sample, int64_t y, int64_t x) const {
    return target.offset(sample, top + y * target_step, left + x * target_step);
  }
};

/// Describes the forward pass, with one tap for each `taps_per_run` taps of a kernel row.
Gather forward_gather(const ConvShape& shape, int64_t taps_per_run = 1);
/// The input's gradient has a gather for each position within a stride, so none multiplies by
/// zeros.
std::vector<Gather> backward_gathers(const ConvShape& shape);

/// Numbers the points of a gather over a batch, as the rows of a Product.
class GatherRows {
 public:
  GatherRows(const Gather& gather, int64_t batch);

  int64_t count() const { return batch_ * gather_.height * gather_.width; }
  bool samples_first() const { return samples_first_; }
  void operator()(Range range, Row* rows) const;

 private:
  const Gather& gather_;
  int64_t batch_;
  /// For each y and each x, the bits of the taps that fall inside the source.
  std::vector<uint64_t> inside_rows_;
  std::vector<uint64_t> inside_columns_;
  bool samples_first_;
  /// Whether row i is pixel i of both maps.
  bool pointwise_;
};

}  // namespace trainer::cpu
