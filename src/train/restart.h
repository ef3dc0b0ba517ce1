#pragma once

#include "config/config.h"

namespace trainer {

/// For --restart: moves all that a run has written in the config's folder to earlier-N/, which is
/// then an experiment folder itself. Caches stay. Throws InputError if the config needs any of it.
void set_run_aside(const Config& config);

}  // namespace trainer
