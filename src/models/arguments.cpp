#include "models/arguments.h"

#include <fmt/ranges.h>

#include <cmath>

#include "core/error.h"
#include "core/text.h"

namespace trainer {

Arguments::Arguments(const std::vector<std::string>& written) {
  constexpr size_t kLongest = 100;
  for (const std::string& text : written) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos || text.size() > kLongest)
      throw InputError("found '{}', expected name=value", to_valid_utf8(text.substr(0, kLongest)));
    // Python's True becomes JSON's.
    const std::string value = to_lower(to_valid_utf8(trim(text.substr(equals + 1))));
    values_[to_valid_utf8(trim(text.substr(0, equals)))] =
        Json::accept(value) ? Json::parse(value) : Json(value);
  }
}

std::string Arguments::write(const std::string& name, const Json& value) {
  return name + '=' + (value.is_string() ? value.get<std::string>() : value.dump());
}

bool Arguments::is_beyond_timm(const std::string& name) {
  return matches_any(name, {"*norm_eps", "pos_antialias", "table_*"});
}

double Arguments::number(const char* name, const Json& value, double low, double high, bool whole) {
  const double found = value.is_number() ? value.get<double>() : NAN;
  if (found >= low && found <= high && (!whole || found == std::floor(found))) return found;
  throw InputError("its {} is {}, but must be a {}number from {} to {}", name, value.dump(),
                   whole ? "whole " : "", low, high);
}

const Json& Arguments::list(const char* name, size_t length) const {
  const Json& value = values_[name];
  if (!value.is_array() || value.size() != length)
    throw InputError("its {} is {}, but must be a list of {} numbers", name, value.dump(), length);
  return value;
}

void Arguments::take(const char* name, bool& value) const {
  if (const auto index = choice(name, {"false", "true"})) value = *index == 1;
}

std::optional<size_t> Arguments::choice(const char* name,
                                        const std::vector<std::string>& choices) const {
  if (!values_.contains(name)) return std::nullopt;
  const std::string text = write("", values_[name]).substr(1);
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end())
    throw InputError("its {} is {}, but must be one of {}", name, text, fmt::join(choices, ", "));
  return found - choices.begin();
}

void Arguments::take_depths(const char* name, std::span<int> depths) const {
  if (!values_.contains(name)) return;
  for (size_t i = 0; const Json& depth : list(name, depths.size()))
    depths[i++] = static_cast<int>(number(name, depth, 1, 100, /*whole=*/true));
}

void Arguments::take_doubling(const char* name, int64_t& first) const {
  if (!values_.contains(name)) return;
  const Json& widths = list(name, 4);
  first = static_cast<int64_t>(number(name, widths[0], 1, 1024, /*whole=*/true));
  if (widths != Json{first, 2 * first, 4 * first, 8 * first})
    throw InputError("its {} is {}, but each must be twice the one before", name, widths.dump());
}

}  // namespace trainer
