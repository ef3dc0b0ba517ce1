#pragma once

#include <optional>

#include "trainer/config/keys.h"

namespace trainer {

/// What keeps this key from having an effect, such as "without model.model_ema".
std::optional<std::string> why_idle(const Config& config, const Key& key);

/// Logs each key that was given and has no effect.
void name_idle_keys(const Config& config);

}  // namespace trainer
