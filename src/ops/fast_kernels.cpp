#include "trainer/ops/fast_kernels.h"

#include <atomic>

namespace trainer {
namespace {

std::atomic<bool> in_use{true};

}  // namespace

void set_fast_kernels(bool enabled) { in_use = enabled; }
bool fast_kernels() { return in_use; }

}  // namespace trainer
