#pragma once

#include "trainer/config/config.h"

namespace trainer {

/// Applies section.key=value, without checking it against the other keys. Throws InputError.
void apply_override(Config& config, const std::string& assignment);

}  // namespace trainer
