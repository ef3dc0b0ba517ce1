#pragma once

namespace trainer {

/// What this processor multiplies in hardware. Without it, a type is emulated.
struct Processor {
  bool has_bfloat16 = false;
  bool has_float16 = false;
  /// Intel's matrix unit, for bfloat16, with Linux's permission to use it.
  bool has_amx = false;
  /// Intel's vectors take longer for a pair of bfloat16 products than for two in float32.
  bool has_slow_bfloat16 = false;
};

const Processor& processor();

}  // namespace trainer
