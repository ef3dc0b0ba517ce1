#pragma once

#include "trainer/config/config.h"

namespace trainer {

/// With finetune.probe, gives the keys that were not given the values that suit it.
void fill_probe_defaults(Config& config);

/// The same for the learning rate, which depends on the model.
void fill_probe_rate(Config& config);

}  // namespace trainer
