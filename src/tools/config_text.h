#pragma once

#include "trainer/config/keys.h"

namespace trainer {

/// Sets a key in the text of a config.yaml that we wrote, and keeps its other lines and comments.
void write_key(std::string& yaml, const Key& key, const Config& config);

}  // namespace trainer
