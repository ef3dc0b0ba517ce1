#pragma once

#include <cstdint>
#include <string>

#include "core/system.h"

namespace trainer::simulator {

/// What a test can do to the device: directly, or for a child process through these variables.
struct Settings {
  int64_t memory_bytes = std::stoll(environment_variable("SIMULATED_BYTES").value_or("8000000000"));
  /// If set, a lack of memory is a plain error with this text, as from CUDA or one of its
  /// libraries.
  std::string memory_error = environment_variable("SIMULATED_MEMORY_ERROR").value_or("");
  bool has_bfloat16 = !environment_variable("SIMULATED_NO_BFLOAT16");
  /// Operators and kernels with this in their name take a hundred times as long.
  std::string slow = environment_variable("SIMULATED_SLOW").value_or("");
  /// Those with this in their name give zeros, or if they are ours, write nothing.
  std::string wrong = environment_variable("SIMULATED_WRONG").value_or("");
  /// Gradients of this shape, such as "[32, 16, 3, 3]", come out a tenth too large.
  std::string skewed = environment_variable("SIMULATED_SKEWED").value_or("");
  /// Those with this in their name cannot be recorded.
  std::string unrecordable = environment_variable("SIMULATED_UNRECORDABLE").value_or("");
};

inline Settings& settings() {
  static auto* const all = new Settings;  // static tensors outlive main()
  return *all;
}

inline bool is_named(std::string_view name, const std::string& part) {
  return !part.empty() && name.find(part) != std::string_view::npos;
}

}  // namespace trainer::simulator
