#include "trainer/ops/fast_kernels.h"

#include <atomic>

#include "ops/old/kernels.h"

namespace trainer {
namespace {

std::atomic<unsigned> switched_off{0};

unsigned bit_of(FastPath path) { return 1U << static_cast<unsigned>(path); }

}  // namespace

void set_fast_kernels(bool enabled) { switched_off = enabled ? 0 : ~0U; }

void set_fast_path(FastPath path, bool enabled) {
  switched_off = enabled ? switched_off & ~bit_of(path) : switched_off | bit_of(path);
}

bool uses(FastPath path) { return (switched_off & bit_of(path)) == 0; }

#ifdef __x86_64__
bool has_simd_kernels() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
bool has_simd_products() { return has_simd_kernels() && !__builtin_cpu_supports("avx512f"); }
#else
bool has_simd_kernels() { return false; }
bool has_simd_products() { return false; }
#endif

bool suits_simd_kernels(const at::Tensor& maps) {
  return has_simd_kernels() && maps.is_cpu() && maps.scalar_type() == at::kFloat &&
         maps.numel() > 0 && maps.size(1) % simd::kLanes == 0;
}

simd::Scratch::Scratch(int64_t floats)
    : data_(static_cast<float*>(at::getCPUAllocator()->raw_allocate(floats * sizeof(float)))) {}

simd::Scratch::~Scratch() { at::getCPUAllocator()->raw_deallocate(data_); }

}  // namespace trainer
