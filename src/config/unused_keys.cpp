#include "config/unused_keys.h"

#include <spdlog/spdlog.h>

#include "config/probe_defaults.h"
#include "config/values.h"

namespace trainer {
namespace {

// With more idle defaults than this, a file lists every key, as published recipes do.
constexpr size_t kMaxDeliberateDefaults = 3;

// Says why a term of a When condition fails; nothing if it holds.
std::optional<std::string> why_not(const Config& config, std::string_view term) {
  const bool negated = term.starts_with('!');
  const std::vector<std::string_view> sides = split(term.substr(negated ? 1 : 0), '=');
  const Key* key = find_key(sides[0]);
  if (key == nullptr) throw Error("the schema names '{}', which is no key", sides[0]);
  const Json value = key->get(config);
  if (sides.size() == 1) {
    const bool on = !config.has_default(key->name) && !(value.is_number() && value < 0);
    if (on != negated) return std::nullopt;
    return fmt::format("{} {}", on ? "with" : "without", key->name);
  }
  const std::string text = to_lower(values::text_of(value));
  const std::vector<std::string_view> patterns = split(sides[1], '|');
  if (matches_any(text, {patterns.begin(), patterns.end()}) != negated) return std::nullopt;
  return fmt::format("with {} '{}'", key->name, text);
}

std::optional<std::string> why_not(const Config& config, When condition) {
  std::vector<std::string> reasons;
  for (const std::string_view term : split(condition.terms, ' ')) {
    if (term == "or") continue;
    const std::optional<std::string> reason = term.empty() ? std::nullopt : why_not(config, term);
    if (!reason) return std::nullopt;
    reasons.push_back(*reason);
  }
  return fmt::format("{}", fmt::join(reasons, " and "));
}

// Whether the key matters only to training updates, and not to evaluation.
bool concerns_updates(const Key& key) {
  return matches_any(key.name, {"solver", "distill", "augmentation", "BN"}) &&
         !key.rule.has(Trait::kInherited) && key.name != "augmentation.tta";
}

}  // namespace

std::optional<std::string> why_unused(const Config& config, const Key& key) {
  if (concerns_updates(key)) {
    if (auto reason = why_not(config, rules::kIfUpdating)) return reason;
  }
  for (const When condition : key.rule.conditions) {
    if (auto reason = why_not(config, condition)) return reason;
  }
  return std::nullopt;
}

void warn_of_unused_keys(const Config& config) {
  Config filled = config;
  fill_probe_defaults(filled);
  std::vector<std::string> default_keys;
  std::vector<std::string> default_warnings;
  for (const Key& key : all_keys()) {
    if (!config.origins.contains(key.name)) continue;
    const bool is_default = config.has_default(key.name);
    if (!key.rule.has_effect && !is_default)
      spdlog::warn("{} has no effect. {}", config.locate(key.name), key.help);
    const std::optional<std::string> reason = why_unused(filled, key);
    if (!reason) continue;
    std::string warning = fmt::format("{} has no effect {}", config.locate(key.name), *reason);
    if (is_default) {
      default_keys.push_back(key.name);
      default_warnings.push_back(std::move(warning));
    } else {
      spdlog::warn("{}", warning);
    }
  }
  if (default_keys.size() > kMaxDeliberateDefaults) {
    spdlog::info("Keys that repeat their default and play no part in this run: {}",
                 fmt::join(default_keys, ", "));
  } else {
    for (const std::string& warning : default_warnings) spdlog::warn("{}", warning);
  }
}

}  // namespace trainer
