#pragma once

#include "trainer/config/config.h"
#include "trainer/core/json.h"

// A model's spec in the form that a snapshot stores: the values of the inherited keys.
namespace trainer {

/// Picks them from what to_json() made of a resolved config. Of a scripted model it notes only that
/// it is one, since a file must never decide which code runs.
Json model_keys(const Json& resolved);

/// Gives `config` the stored values, but for the keys that are set on its command line.
void inherit(Config& config, const Json& stored);

}  // namespace trainer
