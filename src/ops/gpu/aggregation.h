#pragma once

#include "ops/aggregation_kernel.h"
#include "ops/gpu/thread.h"

namespace trainer::gpu {

/// Adjacent threads take adjacent kernels, and so read adjacent memory.
template <aggregation::Pass kPass, class T>
struct Aggregate {
  aggregation::Shape shape;
  const T* first;
  const T* second;
  T* result;

  int64_t blocks() const { return divide_up(shape.pixels * shape.kernels, kThreads); }

  TRAINER_DEVICE void operator()() const {
    const int64_t item = int64_t{block_index()} * kThreads + thread_index();
    if (item >= shape.pixels * shape.kernels) return;
    aggregation::compute<kPass, 1>(shape, aggregation::Pixel(shape, item / shape.kernels),
                                   static_cast<int>(item % shape.kernels), first, second, result);
  }
};

}  // namespace trainer::gpu
