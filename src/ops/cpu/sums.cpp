#include "ops/cpu/sums.h"

#include "ops/cpu/scratch.h"

namespace trainer::cpu {

void add_up(const float* parts, int64_t count, int64_t size, float* result) {
  constexpr int64_t kRun = 2048;  // stays in the L1 cache
  for_ranges(blocks_of(size, kRun), blocks_of(32, count), [&](Range runs) {
    for (int64_t begin = runs.begin * kRun; begin < runs.end * kRun; begin += kRun) {
      const int64_t end = std::min(begin + kRun, size);
      std::copy(parts + begin, parts + end, result + begin);
      for (int64_t part = 1; part < count; ++part) {
        for (int64_t i = begin; i < end; ++i) result[i] += parts[part * size + i];
      }
    }
  });
}

// The rows are taken from the end, which the previous pass left in the cache.
void sum_over_rows(int64_t rows, int64_t channels, int64_t size, float* result,
                   const std::function<void(Range, float*)>& add) {
  const int64_t parts = std::clamp<int64_t>(std::min(rows * channels >> 15, rows / 16), 1, 64);
  const Scratch partial(parts * size);
  in_parallel(parts, [&](int64_t part) {
    const Scratch sums(size);  // apart from the other threads' cache lines
    std::fill_n(sums.data(), size, 0);
    add(share(rows, parts, parts - 1 - part), sums.data());
    std::copy_n(sums.data(), size, partial.data() + part * size);
  });
  add_up(partial.data(), parts, size, result);
}

}  // namespace trainer::cpu
