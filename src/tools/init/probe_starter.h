#pragma once

#include "config/config_file.h"

namespace trainer {

/// A commented config.yaml for the probe on the data that `config` points to. Fine-tuning
/// follows if `may_go_on`. Unless `minutes` is 0, the run takes about that long. Logs the choice.
ConfigFile probe_config(const Config& config, bool may_go_on, double minutes);

}  // namespace trainer
