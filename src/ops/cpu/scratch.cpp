#include "ops/cpu/scratch.h"

#include <c10/core/CPUAllocator.h>

#include "ops/cpu/parallel.h"

namespace trainer::cpu {
namespace {

constexpr int64_t kStackFloats = 1 << 20;
constexpr int64_t kLineFloats = 16;

thread_local int64_t stacked_floats = 0;

float* stack_of_this_thread() {
  thread_local const c10::DataPtr stack =
      c10::GetCPUAllocator()->allocate(kStackFloats * sizeof(float));
  return static_cast<float*>(stack.get());
}

}  // namespace

Scratch::Scratch(int64_t floats)
    : floats_(round_up(floats, kLineFloats)),
      stacked_(stacked_floats + floats_ <= kStackFloats),
      data_(stacked_ ? stack_of_this_thread() + stacked_floats
                     : static_cast<float*>(
                           c10::GetCPUAllocator()->raw_allocate(floats_ * sizeof(float)))) {
  if (stacked_) stacked_floats += floats_;
}

Scratch::~Scratch() {
  if (stacked_) {
    stacked_floats -= floats_;
  } else {
    c10::GetCPUAllocator()->raw_deallocate(data_);
  }
}

}  // namespace trainer::cpu
