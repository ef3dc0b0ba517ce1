#pragma once

#include "config/config.h"

namespace trainer {

/// Moves all that a run has written in the config's folder to earlier-N/, which is then a run
/// folder of its own. Starting weights that lie in it must have been loaded, and `config` then
/// names them in their new place. Throws InputError, and moves nothing, if any other key names such
/// a file.
void set_run_aside(Config& config);

/// Says how to train on changed data, and keep this run.
std::string ways_to_retrain(const Config& config);

}  // namespace trainer
