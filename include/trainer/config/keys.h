#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "trainer/config/config.h"
#include "trainer/config/rule.h"
#include "trainer/core/json.h"

namespace trainer {

/// One key of the schema, for code that treats all keys alike.
struct Key {
  std::string name;     ///< "solver.lr"
  std::string accepts;  ///< "a number, at least 0"
  std::string_view help;
  Rule rule;
  /// The JSON Schema of its values.
  Json schema;
  std::function<Json(const Config&)> get;
  /// Takes text, or a list of texts, as the user wrote it; paths start at `base`.
  /// Throws InputError, whose message the caller prefixes with the key's place.
  std::function<void(Config&, const Json& written, const fs::path& base)> set;

  std::string_view section() const;
  std::string_view leaf() const;
};

std::span<const Key> all_keys();
/// Null if there is no such key.
const Key* find_key(std::string_view name);

/// Every key's value under its full name.
Json to_json(const Config& config);
/// A config.yaml that sets every key, or those that were given.
std::string to_yaml(const Config& config, bool with_defaults = true);
/// Of config.yaml, for editors.
Json json_schema();
/// The Markdown reference of all keys, which is docs/config.md.
std::string key_reference();

}  // namespace trainer
