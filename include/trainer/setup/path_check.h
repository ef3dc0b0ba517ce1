#pragma once

#include <string>

namespace trainer {

/// How a fast path did beside its reference.
struct PathCheck {
  std::string name;
  /// The largest difference from the reference, relative to the reference's largest value.
  double error = 0;
  double tolerance = 0;
  /// What was thrown, if anything.
  std::string failure{};
  /// That was for lack of memory, which says nothing of the path.
  bool lacked_memory = false;

  bool passed() const { return failure.empty() && error <= tolerance; }
};

}  // namespace trainer
