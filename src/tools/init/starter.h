#pragma once

#include "config/config_file.h"

// A first config for data that nobody has tuned for.
namespace trainer {

/// Looks at the data that `config` points to, and at the machine, and returns a commented
/// config.yaml.
ConfigFile starter_config(const Config& config, bool pretrained);

}  // namespace trainer
