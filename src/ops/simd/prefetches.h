#pragma once

#include <algorithm>
#include <array>

#include "ops/simd/values.h"

namespace trainer::simd {

/// Memory that is needed next. A product asks for a little of it in each of its steps, so that it
/// arrives in the L2 cache meanwhile.
class Prefetches {
 public:
  /// Adds a range to prefetch, or drops it if the list is full.
  void add(Values values, int64_t count) {
    Run run{values.as<const std::byte>(), (values + count).as<const std::byte>()};
    if (size_ > 0 && run.at >= runs_[size_ - 1].at && run.at <= runs_[size_ - 1].end) {
      Run& last = runs_[size_ - 1];
      bytes_ += std::max<int64_t>(run.end - last.end, 0);
      last.end = std::max(last.end, run.end);
    } else if (size_ < runs_.size()) {
      bytes_ += run.end - run.at + kLine / 2;
      runs_[size_++] = run;
    }
  }

  void spread_over(int64_t steps) {
    lines_each_ = bytes_ / kLine / std::max<int64_t>(steps, 1) + 1;
  }

  [[gnu::always_inline]] void step() {
    for (int64_t lines = lines_each_; lines > 0 && next_ < size_; ++next_) {
      const auto [start, end] = runs_[next_];
      const std::byte* at = start;
      for (; lines > 0 && at < end; --lines, at += kLine)
        __builtin_prefetch(at, /*rw=*/0, /*locality=*/2);
      runs_[next_].at = at;
      if (at < end) return;
    }
  }

 private:
  struct Run {
    const std::byte* at;
    const std::byte* end;
  };

  std::array<Run, 512> runs_;
  size_t size_ = 0;
  size_t next_ = 0;
  int64_t bytes_ = 0;
  int64_t lines_each_ = 0;
};

}  // namespace trainer::simd
