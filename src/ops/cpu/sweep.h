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
  /// Its place in the kernel.
  int64_t index;
};

/// A grid of target pixels that all gather through the same taps. Point (y, x) is the target's
/// pixel (top, left) + target_step * (y, x), and reads the source at source_step * (y, x) + tap.
struct Sweep {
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

/// With one tap for each `taps_per_run` of a row.
Sweep forward_sweep(const ConvShape& shape, int64_t taps_per_run = 1);
/// The input's gradient has a sweep for each position within a stride, so none multiplies by zeros.
std::vector<Sweep> backward_sweeps(const ConvShape& shape);

/// Numbers the points of a sweep over a batch, as the rows of a Product.
class SweepRows {
 public:
  SweepRows(const Sweep& sweep, int64_t batch);

  int64_t count() const { return batch_ * sweep_.height * sweep_.width; }
  bool samples_first() const { return samples_first_; }
  void operator()(Range range, Row* rows) const;

 private:
  const Sweep& sweep_;
  int64_t batch_;
  /// For each y and each x, the bits of the taps that fall inside the source.
  std::vector<uint64_t> inside_rows_;
  std::vector<uint64_t> inside_columns_;
  bool samples_first_;
  /// Whether row i is pixel i of both maps.
  bool pointwise_;
};

}  // namespace trainer::cpu
