#pragma once

#include "config/config.h"
#include "core/json.h"

// A model's spec in the form that a snapshot stores: the values of the inherited keys.
namespace trainer {

/// Extracts the inherited keys from the to_json() of a resolved config. A scripted model is only
/// marked as such, since a file must never decide which code runs.
Json model_keys(const Json& resolved);

/// Gives `config` the stored values, but for the keys that are set on its command line.
void inherit(Config& config, const Json& stored);

}  // namespace trainer
