#pragma once

#include "config/config.h"
#include "trainer/dist/launch.h"

namespace trainer {

/// Trains the experiment from wherever it stands. Returns 0 when it is finished, or the number of
/// the signal on which it saved and stopped.
int train(const Config& config, const Launch& launch);

}  // namespace trainer
