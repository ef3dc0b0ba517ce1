#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// Each source in this folder is compiled once for each instruction set, by Highway, which calls
// the best that the processor has. Their functions run on the calling thread.
namespace trainer::simd {

struct Target {
  std::string_view name;
  /// The floats in a vector.
  int64_t lanes;
  /// The columns of a matrix product's tile.
  int64_t panel_width;
  bool multiplies_bfloat16;
  int64_t highway_id;
  /// Products may then go to the matrix unit: see Packing.
  bool has_amx = false;
};

/// Returns the instruction set in use.
const Target& target();
/// Lists the targets that this processor runs, the best first and the compiler's baseline last.
const std::vector<Target>& runnable_targets();
/// Switches the target for the whole process. Call it only while no kernel runs.
void use_target(const Target& target);

}  // namespace trainer::simd
