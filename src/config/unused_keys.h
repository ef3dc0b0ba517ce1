#pragma once

#include <optional>

#include "config/keys.h"

namespace trainer {

/// What keeps this key from having an effect, such as "without model.model_ema".
std::optional<std::string> why_unused(const Config& config, const Key& key);

/// Logs each key that was given and has no effect.
void warn_of_unused_keys(const Config& config);

}  // namespace trainer
