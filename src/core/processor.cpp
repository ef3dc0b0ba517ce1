#include "core/processor.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace trainer {
namespace {

#ifdef __x86_64__
// Older compilers' __builtin_cpu_supports knows neither AMX nor float16.
Processor examine_processor() {
  constexpr unsigned kAmxBit = 1U << 22U;
  constexpr unsigned kFloat16Bit = 1U << 23U;
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int kTileRegisters = 18;          // XFEATURE_XTILEDATA
  unsigned unused = 0;
  unsigned bits = 0;
  __get_cpuid_count(7, 0, &unused, &unused, &unused, &bits);
  return {.has_bfloat16 = __builtin_cpu_supports("avx512bf16") != 0,
          .has_float16 = (bits & kFloat16Bit) != 0,
          .has_amx = (bits & kAmxBit) != 0 &&
                     syscall(SYS_arch_prctl, kRequestPermission, kTileRegisters) == 0,
          .has_slow_bfloat16 = __builtin_cpu_is("intel") != 0};
}
#else
Processor examine_processor() { return {}; }
#endif

}  // namespace

const Processor& processor() {
  static const Processor found = examine_processor();
  return found;
}

}  // namespace trainer
