#pragma once

#include <yaml-cpp/yaml.h>

#include "core/files.h"
#include "core/json.h"

namespace trainer {

inline constexpr size_t kMaxConfigBytes = 1 << 20;

/// Parses YAML. A syntax error is an InputError with the file, the line and any likely cause.
YAML::Node parse_yaml(std::string_view bytes, const fs::path& file);

/// A value as the user wrote it: text, a list of texts, null, or an empty object for any mapping.
Json as_written(const YAML::Node& node);

/// Formats a value as config.yaml spells it.
std::string yaml_value(const Json& value);

}  // namespace trainer
