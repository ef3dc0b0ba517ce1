#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "ops/simd/values.h"

// Sharing work out among the compute threads, which are LibTorch's.
namespace trainer::cpu {

using simd::blocks_of;
using simd::round_up;

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

/// Part `index` of `parts` nearly equal ones of `count` items, cut at multiples of `unit`.
inline Range share(int64_t count, int64_t parts, int64_t index, int64_t unit = 1) {
  const int64_t units = blocks_of(count, unit);
  return {units * index / parts * unit, std::min(units * (index + 1) / parts * unit, count)};
}

/// How many threads in_parallel() would use here: inside one of its tasks, 1.
int64_t free_threads();

/// Each thread starts on its own share of the tasks, whose data the step before has likely left in
/// its cache. It then helps the others, since a loader or another program may hold any of them up.
/// So a result must never depend on which thread ran which task.
void in_parallel(int64_t tasks, const std::function<void(int64_t)>& task);

/// Runs `visit` on ranges that cover `items`, each of at least `fewest` if there are that many.
/// The cuts depend on the number of threads, so they must not order a sum.
void for_ranges(int64_t items, int64_t fewest, const std::function<void(Range)>& visit);

}  // namespace trainer::cpu
