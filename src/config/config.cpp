#include "config/config.h"

#include <algorithm>
#include <set>

#include "config/combinations.h"
#include "config/keys.h"
#include "config/origins.h"
#include "config/unused_keys.h"
#include "config/yaml.h"
#include "core/text.h"

namespace trainer {
namespace {

bool is_section(std::string_view name) {
  return !name.empty() && std::ranges::count(all_keys(), name, &Key::section) > 0;
}

// A key in the wrong section is a likelier slip than a misspelling, so that is tried first.
std::string nearest_key(std::string_view name) {
  const std::string_view leaf = name.substr(name.rfind('.') + 1);
  std::vector<std::string> candidates;
  for (const Key& key : all_keys()) {
    if (key.leaf() == leaf) return key.name;
    candidates.push_back(key.name);
    if (leaf == name && !key.section().empty()) candidates.emplace_back(key.section());
  }
  return nearest(name, candidates);
}

void set_key(Config& config, const std::string& name, const Json& written,
             const std::string& origin, const fs::path& base) {
  const Key* key = find_key(name);
  if (key == nullptr) {
    throw InputError("{}: unknown key '{}'; the nearest valid name is '{}'", origin,
                     to_valid_utf8(name), nearest_key(name));
  }
  config.origins[name] = origin;
  try {
    const bool unset = written.is_null() || written == "None";
    key->set(config, unset ? key->get(Config{}) : written, base);
  } catch (const InputError& error) {
    config.refuse(name, "{}", error.what());
  }
}

void read_mapping(Config& config, const YAML::Node& mapping, const std::string& prefix,
                  const fs::path& file) {
  if (mapping.IsNull()) return;
  if (!mapping.IsMap()) {
    throw InputError("{}:{}: expected lines of the form 'key: value', with a space after the colon",
                     file, mapping.Mark().line + 1);
  }
  std::set<std::string> sections;
  for (const auto& entry : mapping) {
    const std::string name = prefix + entry.first.Scalar();
    const std::string origin = fmt::format("{}:{}", file, entry.first.Mark().line + 1);
    if (config.origins.contains(name) || !sections.insert(name).second) {
      throw InputError("{}: '{}' appears twice; keep one", origin, name);
    }
    if (is_section(name)) {
      if (name == "video") config.origins[name] = origin;  // even an empty one counts
      read_mapping(config, entry.second, name + ".", file);
    } else {
      set_key(config, name, as_written(entry.second), origin, config.folder);
    }
  }
}

}  // namespace

void apply_override(Config& config, const std::string& assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) {
    throw InputError("'{}' is not an override of the form section.key=value", assignment);
  }
  const std::string text = assignment.substr(equals + 1);
  Json written = text;
  // Anything but a list or a quoted string is taken literally: a path may hold '#' or ': '.
  if (text.find_first_of("['\"") == 0 || text == "null") {
    written = as_written(parse_yaml(text, assignment));
  }
  set_key(config, assignment.substr(0, equals), written, std::string(Config::kCommandLine), ".");
}

bool Config::set_on_command_line(std::string_view key) const {
  const auto origin = origins.find(key);
  return origin != origins.end() && origin->second == kCommandLine;
}

bool Config::has_default(std::string_view key) const {
  const Key& declared = *find_key(key);
  return declared.get(*this) == declared.get(Config{});
}

std::string Config::locate(std::string_view key) const { return Origins(*this).locate(key); }

Config parse_config(const std::string& yaml, const fs::path& folder,
                    const std::vector<std::string>& overrides) {
  Config config;
  config.folder = folder;
  const fs::path file = folder / "config.yaml";
  read_mapping(config, parse_yaml(yaml, file), "", file);
  for (const std::string& assignment : overrides) apply_override(config, assignment);
  const auto is_of_video = [](const auto& entry) { return entry.first.starts_with("video"); };
  if (config.video.num_frames == 0 && std::ranges::any_of(config.origins, is_of_video))
    config.video.num_frames = 16;

  check_combinations(config);
  warn_of_unused_keys(config);
  return config;
}

Config load_config(const fs::path& folder, const std::vector<std::string>& overrides) {
  const fs::path file = folder / "config.yaml";
  if (std::error_code error; !fs::exists(file, error)) {
    throw InputError(
        "there is no {}; --folder takes a folder with a config.yaml, which "
        "`trainer init` can write",
        file);
  }
  return parse_config(read_file(file, kMaxConfigBytes), folder, overrides);
}

}  // namespace trainer
