#pragma once

#include "config/config.h"

namespace trainer {

/// Refuses what a single key's rule cannot express.
void check_combinations(const Config& config);

}  // namespace trainer
