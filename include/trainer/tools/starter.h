#pragma once

#include "trainer/config/config.h"

// A first config for data that nobody has tuned for.
namespace trainer {

/// The lines of the section data_loader that say where the data is.
std::string data_lines(const Config& config);

/// Looks at the data that `config` points to, and at the machine, and returns a commented
/// config.yaml.
std::string starter_config(const Config& config, bool pretrained);

}  // namespace trainer
