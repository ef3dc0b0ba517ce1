#include "ops/fast_kernels.h"

#include <ATen/Version.h>

#include <atomic>

#include "core/processor.h"
#include "core/system.h"
#include "core/text.h"
#include "ops/simd/target.h"

namespace trainer {
namespace {

std::atomic<unsigned> switched_off{0};

unsigned bit_of(FastPath path) { return 1U << static_cast<unsigned>(path); }

// The variables that hold LibTorch's and oneDNN's kernels back do the same to ours.
bool follow_libtorch() {
  const std::string capability = at::get_cpu_capability();
  const int64_t most_lanes = capability == "AVX512" ? 16 : (capability == "AVX2" ? 8 : 4);
  const std::string limit =
      to_lower(environment_variable("ONEDNN_MAX_CPU_ISA").value_or("default"));
  const bool allows_amx = limit == "default" || limit.find("amx") != std::string::npos;
  for (const simd::Target& target : simd::runnable_targets()) {
    simd::use_target(target);
    const bool suits = target.has_amx
                           ? allows_amx
                           : !(target.multiplies_bfloat16 && processor().has_slow_bfloat16);
    if (suits && target.lanes <= most_lanes) break;
  }
  return simd::target().lanes >= 8;
}

}  // namespace

void set_fast_kernels(bool enabled) { switched_off = enabled ? 0 : ~0U; }

void set_fast_path(FastPath path, bool enabled) {
  switched_off = enabled ? switched_off & ~bit_of(path) : switched_off | bit_of(path);
}

WithoutFastKernels::WithoutFastKernels() : before_(switched_off.exchange(~0U)) {}

WithoutFastKernels::~WithoutFastKernels() { switched_off = before_; }

bool uses(FastPath path) { return (switched_off & bit_of(path)) == 0; }

bool has_simd_kernels() {
  static const bool wide_enough = follow_libtorch();
  return wide_enough;
}

bool suits_simd_kernels(const at::Tensor& maps) {
  return has_simd_kernels() && maps.is_cpu() && maps.numel() > 0 &&
         (maps.scalar_type() == at::kFloat || maps.scalar_type() == at::kBFloat16);
}

}  // namespace trainer
