#pragma once

#include <spdlog/spdlog.h>

#include "config/keys.h"

namespace trainer {

/// The keys that change how files become pixels, which whoever uses an exported model must apply.
/// Warns of each.
inline Json decoding_keys(const Config& config) {
  Json keys = Json::object();
  for (const Key& key : all_keys()) {
    if (!key.rule.has(Trait::kSetsPixels) || config.has_default(key.name)) continue;
    keys[key.name] = key.get(config);
    spdlog::warn(
        "the exported preprocessing does not apply {}, so do that first; the export has it under "
        "'decoding'",
        key.name);
  }
  return keys;
}

}  // namespace trainer
