#include "config/model_keys.h"

#include <spdlog/spdlog.h>

#include "config/keys.h"

namespace trainer {
namespace {

bool is_overruled(const Config& config, std::string_view key) {
  const std::array sizes{"augmentation.img_size", "augmentation.input_size"};
  if (std::ranges::count(sizes, key) == 0) return config.set_on_command_line(key);
  return config.set_on_command_line(sizes[0]) || config.set_on_command_line(sizes[1]);
}

// Resolving rewrites such names, so they always differ from the stored one.
bool is_alias(const Config& config, const Json& written) {
  const std::string text = written.is_string() ? written.get<std::string>() : "";
  return text.starts_with("hf") || (config.is_video() && text.starts_with("vit_"));
}

}  // namespace

Json model_keys(const Json& resolved) {
  Json stored{{"scripted", !resolved.value("model.torchscript", "").empty()}};
  for (const Key& key : all_keys()) {
    if (key.rule.has(Trait::kInherited) && resolved.contains(key.name))
      stored[key.name] = resolved[key.name];
  }
  return stored;
}

void inherit(Config& config, const Json& stored) {
  for (const Key& key : all_keys()) {
    if (!key.rule.has(Trait::kInherited) || !stored.contains(key.name) ||
        is_overruled(config, key.name))
      continue;
    const Json written = key.get(config);
    if (written != stored[key.name] && !config.has_default(key.name) &&
        !is_alias(config, written)) {
      spdlog::warn(
          "{} is {}, but the snapshot's {} is used; to overrule that, set it on the command line",
          config.locate(key.name), written.dump(), stored[key.name].dump());
    }
    key.set(config, stored[key.name], {});
  }
}

}  // namespace trainer
