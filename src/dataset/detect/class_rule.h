#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trainer/config/choices.h"

namespace trainer {

struct ClassRule {
  ClassFrom from;
  /// A second plausible rule, if there is one.
  std::optional<ClassFrom> other{};
  /// The folders without labels, and the few files that fit no class, such as a preview.
  std::vector<std::string> left_out{};
};

/// Where the classes seem to be in the paths of one split, if they are there.
std::optional<ClassRule> guess_class_rule(std::vector<std::string> paths);

}  // namespace trainer
