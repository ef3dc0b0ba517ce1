#include "ops/cpu/parallel.h"

#include <omp.h>

#include <atomic>
#include <exception>
#include <vector>

namespace trainer::cpu {

int64_t free_threads() { return omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

void in_parallel(int64_t tasks, const std::function<void(int64_t)>& task) {
  if (tasks <= 1 || free_threads() == 1) {
    for (int64_t index = 0; index < tasks; ++index) task(index);
    return;
  }
  struct alignas(simd::kLine) Taken : std::atomic<int64_t> {};
  const int64_t threads = std::min(free_threads(), tasks);
  std::vector<Taken> taken(threads);
  std::exception_ptr failure;  // one that left the region would end the program
#pragma omp parallel
  try {
    for (int64_t turn = 0; turn < threads; ++turn) {
      const int64_t owner = (omp_get_thread_num() + turn) % threads;
      const Range own = share(tasks, threads, owner);
      while (taken[owner].load(std::memory_order_relaxed) < own.size()) {
        if (const int64_t index = own.begin + taken[owner]++; index < own.end) task(index);
      }
    }
  } catch (...) {
#pragma omp critical
    failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

void for_ranges(int64_t items, int64_t fewest, const std::function<void(Range)>& visit) {
  const int64_t threads = free_threads();
  const int64_t most = std::min(items, threads == 1 ? 1 : 8 * threads);
  const int64_t tasks = std::min(std::max<int64_t>(items / std::max<int64_t>(fewest, 1), 1), most);
  in_parallel(tasks, [&](int64_t task) { visit(share(items, tasks, task)); });
}

}  // namespace trainer::cpu
