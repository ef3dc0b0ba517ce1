#pragma once

#include "config/config.h"

namespace trainer {

/// With finetune.probe, gives the keys that were left unset the values that suit a pretrained
/// backbone.
void fill_probe_defaults(Config& config);

/// solver.lr, or if that is unset after a probe, the rate that suits the model of this name.
double learning_rate(const Config& config, std::string_view model);

}  // namespace trainer
