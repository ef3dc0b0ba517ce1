#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/rule.h"
#include "core/error.h"
#include "core/files.h"
#include "core/json.h"
#include "core/text.h"
#include "trainer/config/choices.h"

// Reading, describing and writing each type that a key can have. A value arrives as the text that
// the user wrote, and the key's type decides what it means: YAML's own guesses play no part.
namespace trainer::values {

bool parse(const Json& written, const Rule& rule, bool& value);
bool parse(const Json& written, const Rule& rule, int& value);
bool parse(const Json& written, const Rule& rule, double& value);
bool parse(const Json& written, const Rule& rule, std::string& value);
bool parse(const Json& written, const Rule& rule, fs::path& value);
bool parse(const Json& written, const Rule& rule, std::vector<double>& value);
bool parse(const Json& written, const Rule& rule, std::vector<std::string>& value);

std::string describe(bool, const Rule& rule);
std::string describe(int, const Rule& rule);
std::string describe(double, const Rule& rule);
std::string describe(const std::string&, const Rule& rule);
std::string describe(const fs::path&, const Rule& rule);
std::string describe(const std::vector<double>&, const Rule& rule);
std::string describe(const std::vector<std::string>&, const Rule& rule);

/// The scalar's text, or the JSON of anything else.
std::string text_of(const Json& written);
/// The value as an error message shows it.
std::string quote(const Json& written);
/// The usual spelling of a choice: "bfloat16" for "BF16", "true" for "yes".
std::string canonical_choice(const Json& written);
/// Expands a leading ~ and makes the path absolute. An empty path stays empty.
fs::path resolve(const fs::path& path, const fs::path& base);

template <Choice T>
bool parse(const Json& written, const Rule& /*rule*/, T& value) {
  const std::string text = canonical_choice(written);
  for (size_t i = 0; i < names(value).size(); ++i) {
    if (text != to_lower(names(value)[i])) continue;
    value = static_cast<T>(i);
    return true;
  }
  return false;
}

template <Choice T>
std::string describe(T value, const Rule& /*rule*/) {
  return fmt::format("one of '{}'", fmt::join(names(value), "', '"));
}

template <class T>
Json schema(const Rule& rule) {
  if constexpr (Choice<T>) {
    Json choices = Json::array();
    for (const std::string_view name : names(T{}))
      choices.push_back(name == "true" || name == "false" ? Json(name == "true") : Json(name));
    return {{"enum", choices}};
  } else if constexpr (std::is_same_v<T, bool>) {
    return {{"type", "boolean"}};
  } else if constexpr (std::is_arithmetic_v<T>) {
    Json number{{"type", std::is_integral_v<T> ? "integer" : "number"}};
    if (std::isfinite(rule.low))
      number[rule.low_excluded ? "exclusiveMinimum" : "minimum"] = rule.low;
    if (std::isfinite(rule.high))
      number[rule.high_excluded ? "exclusiveMaximum" : "maximum"] = rule.high;
    return number;
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    return {{"type", "string"}};
  } else {
    return {{"type", "array"}, {"items", schema<typename T::value_type>(rule)}};
  }
}

/// What to add to the message about a value that did not parse.
template <class T>
std::string hint(const Json& written, const T& value) {
  if constexpr (Choice<T>) {
    const auto choices = names(value);
    return fmt::format("; the nearest is '{}'",
                       nearest(text_of(written), {choices.begin(), choices.end()}));
  } else {
    const bool comma = std::is_arithmetic_v<T> && written.is_string() &&
                       text_of(written).find(',') != std::string::npos;
    return comma ? "; write numbers with a decimal point and no commas" : "";
  }
}

template <class T>
Json to_json(const T& value) {
  if constexpr (Choice<T>) {
    return name_of(value);
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    return to_valid_utf8(std::string(value));
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    Json items = Json::array();
    for (const std::string& item : value) items.push_back(to_valid_utf8(item));
    return items;
  } else {
    return value;
  }
}

}  // namespace trainer::values
