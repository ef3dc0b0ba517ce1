#pragma once

#include "config/config_file.h"

namespace trainer {

inline constexpr const char* kSmallBackbone = "hf-hub:facebook/dinov2-small";

/// A commented config.yaml for the probe on the data that `config` points to. If `may_go_on`, a GPU
/// or much data get a larger backbone and fine-tuning. Logs the choice, and how long it will take.
ConfigFile probe_config(const Config& config, bool may_go_on);

}  // namespace trainer
