#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trainer/config/choices.h"

namespace trainer {

struct ClassRule {
  ClassFrom from;
  /// Another reading that is plausible.
  std::optional<ClassFrom> other{};
};

/// Where the classes seem to be in the paths of one split, if they are there.
std::optional<ClassRule> guess_class_rule(const std::vector<std::string>& paths);

}  // namespace trainer
