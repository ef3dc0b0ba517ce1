#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "config/rule.h"
#include "core/json.h"

namespace trainer {

/// One key of the schema, for code that treats all keys alike.
struct Key {
  std::string name;     ///< "solver.lr"
  std::string accepts;  ///< "a number, at least 0"
  std::string_view help;
  Rule rule;
  /// The JSON Schema of the key's values.
  Json schema;
  std::function<Json(const Config&)> get;
  /// Takes text, or a list of texts, as the user wrote it; paths start at `base`.
  /// Throws InputError, whose message the caller prefixes with the key's place.
  std::function<void(Config&, const Json& written, const fs::path& base)> set;

  std::string_view section() const;
  std::string_view leaf() const;
};

std::span<const Key> all_keys();
/// Looks a key up by its full name; null if there is no such key.
const Key* find_key(std::string_view name);

/// Every key's value under its full name.
Json to_json(const Config& config);
/// The JSON Schema of config.yaml, for editors.
Json json_schema();
/// The Markdown reference of all keys, which is docs/config.md.
std::string key_reference();

/// Formats a key and its value as a word of a command line.
std::string as_override(const std::string& key, const Json& value);

}  // namespace trainer
