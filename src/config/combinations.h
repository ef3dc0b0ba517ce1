#pragma once

#include "trainer/config/config.h"

namespace trainer {

/// Refuses what a single key's rule cannot express, and warns of keys that will have no effect.
void check_combinations(const Config& config);

}  // namespace trainer
