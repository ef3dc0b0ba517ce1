#include "config/keys.h"
#include "config/yaml.h"

namespace trainer {
namespace {

std::string meaning(const Key& key) {
  std::string text = key.rule.has_effect ? "" : "**No effect.** ";
  for (const char letter : key.help)
    text += letter == '|' ? std::string("\\|") : std::string(1, letter);
  return text;
}

}  // namespace

std::string yaml_value(const Json& value) {
  if (value.is_array()) {
    std::vector<std::string> items;
    for (const Json& item : value) items.push_back(yaml_value(item));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
  std::string text = value.dump();
  // PyYAML reads 1e-08 as a string, and 1.0e-08 as a number.
  if (value.is_number_float() && text.find('.') == std::string::npos) {
    text.insert(text.find('e'), ".0");
  }
  return text;
}

Json to_json(const Config& config) {
  Json values = Json::object();
  for (const Key& key : all_keys()) values[key.name] = key.get(config);
  return values;
}

Json json_schema() {
  const Json mapping{{"type", {"object", "null"}},
                     {"additionalProperties", false},
                     {"properties", Json::object()}};
  Json root = mapping;
  const Config defaults;
  for (const Key& key : all_keys()) {
    Json& parent = key.section().empty() ? root : root["properties"][std::string(key.section())];
    if (parent.is_null()) parent = mapping;
    Json& property = parent["properties"][std::string(key.leaf())] = key.schema;
    property["description"] =
        fmt::format("{}{}", key.rule.has_effect ? "" : "No effect. ", key.help);
    property["default"] = key.get(defaults);
  }
  return root;
}

std::string key_reference() {
  constexpr std::string_view kHeader = "| Key | Default | Accepts | Meaning |\n|---|---|---|---|\n";
  std::string text = fmt::format(
      "# Config keys\n\nWritten by `trainer keys > docs/config.md`. "
      "[Using trainer](usage.md) explains the file's syntax.\n\n## Top level\n\n{}",
      kHeader);
  const Config defaults;
  std::string_view section;
  for (const Key& key : all_keys()) {
    if (key.section() != section) {
      text += fmt::format("\n## {}\n\n{}", section = key.section(), kHeader);
    }
    text += fmt::format("| `{}` | `{}` | {} | {} |\n", key.leaf(), yaml_value(key.get(defaults)),
                        key.accepts, meaning(key));
  }
  return text;
}

}  // namespace trainer
