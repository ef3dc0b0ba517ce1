#pragma once

#include "core/files.h"
#include "core/json.h"
#include "core/text.h"

namespace trainer {

/// Reads back a file that trainer wrote. Someone may have changed it since: what is no JSON, or
/// nests too deep, gives a value without any field.
inline Json read_stored_json(const fs::path& file, size_t max_bytes) {
  const std::string text = read_file(file, max_bytes);
  return nests_too_deep(text) ? Json() : Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

}  // namespace trainer
