#pragma once

#include <omp.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "ops/old/kernels.h"

namespace trainer::simd {

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

inline Vector load(const float* source) {
  Vector vector;
  std::memcpy(&vector, source, sizeof vector);
  return vector;
}

inline void store(float* target, Vector vector) { std::memcpy(target, &vector, sizeof vector); }

// Adding to +0 would cost an instruction, as it turns -0 into +0.
inline Vector splat(float value) { return value - Vector{}; }

/// Asks for what lies a page after these floats. The processor's own guesses stop at pages' ends.
inline void fetch_ahead(const float* place, int64_t floats) {
  for (int64_t i = 0; i < floats; i += 16) __builtin_prefetch(place + 1024 + i, 0, 2);
}

inline int64_t blocks_of(int64_t count, int64_t block) { return (count + block - 1) / block; }

/// Part `index` of `parts` nearly equal ones of `count` items.
struct Share {
  Share(int64_t count, int64_t parts, int64_t index)
      : begin(count * index / parts), end(count * (index + 1) / parts) {}
  int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

/// Threads take tasks as they come free, since the loader's threads may hold any of them up.
template <class Task>
void in_parallel(int64_t tasks, const Task& task) {
#pragma omp parallel for schedule(dynamic) if (tasks > 1)
  for (int64_t index = 0; index < tasks; ++index) task(index);
}

/// The same for items too small to be tasks of their own.
template <class Visit>
void for_each_item(int64_t items, const Visit& visit) {
  const int64_t tasks = std::min<int64_t>(items, int64_t{8} * omp_get_max_threads());
  in_parallel(tasks, [&](int64_t task) {
    const Share share(items, tasks, task);
    for (int64_t item = share.begin; item < share.end; ++item) visit(item);
  });
}

/// Calls visit(channel, sums) with zeroed sums for several vectors of channels, while that many
/// are left: independent sums hide the latency of adding.
template <class Visit>
void for_channel_blocks(int64_t channels, const Visit& visit) {
  int64_t channel = 0;
  for (; channel + 4 * kLanes <= channels; channel += 4 * kLanes)
    visit(channel, std::array<Vector, 4>{});
  for (; channel < channels; channel += kLanes) visit(channel, std::array<Vector, 1>{});
}

}  // namespace trainer::simd
