#pragma once

#include "ops/cpu/parallel.h"

// Sums that several threads work on, in an order that depends on the shapes alone.
namespace trainer::cpu {

/// result = the sum of `count` arrays of `size` floats, in their order.
void add_up(const float* parts, int64_t count, int64_t size, float* result);

/// Cuts a map of [rows][channels] into runs of rows. `add` adds a run's share to `size` floats, and
/// `result` gets the total.
void sum_over_rows(int64_t rows, int64_t channels, int64_t size, float* result,
                   const std::function<void(Range, float* sums)>& add);

/// Like for_ranges(), for one pass over such a map.
inline void for_rows(int64_t rows, int64_t channels, const std::function<void(Range)>& visit) {
  for_ranges(rows, (1 << 14) / channels, visit);
}

}  // namespace trainer::cpu
