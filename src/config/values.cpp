#include "config/values.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "core/system.h"

namespace trainer::values {
namespace {

bool allows(const Rule& rule, double value) {
  return (rule.low_excluded ? value > rule.low : value >= rule.low) &&
         (rule.high_excluded ? value < rule.high : value <= rule.high);
}

std::string bounds(const Rule& rule) {
  std::vector<std::string> parts;
  if (std::isfinite(rule.low)) {
    parts.push_back(fmt::format("{} {}", rule.low_excluded ? "above" : "at least", rule.low));
  }
  if (std::isfinite(rule.high)) {
    parts.push_back(fmt::format("{} {}", rule.high_excluded ? "below" : "at most", rule.high));
  }
  return parts.empty() ? "" : fmt::format(", {}", fmt::join(parts, " and "));
}

// A list's items, also when it is written as a Python tuple or as one bare number.
Json items_of(const Json& written) {
  if (written.is_array()) return written;
  const std::string whole = text_of(written);
  std::string_view text = trim(whole);
  if (text.empty()) return Json::array();
  if (!text.starts_with('(') || !text.ends_with(')')) return Json::array({written});
  std::vector<std::string_view> items = split(text.substr(1, text.size() - 2), ',');
  if (trim(items.back()).empty()) items.pop_back();
  return items;
}

}  // namespace

bool parse(const Json& written, const Rule& /*rule*/, bool& value) {
  const std::string text = canonical_choice(written);
  value = text == "true";
  return value || text == "false";
}

bool parse(const Json& written, const Rule& rule, int& value) {
  double number = 0;
  if (!parse(written, rule, number) || number != std::trunc(number) ||
      std::abs(number) > std::numeric_limits<int>::max()) {
    return false;
  }
  value = static_cast<int>(number);
  return true;
}

bool parse(const Json& written, const Rule& rule, double& value) {
  std::string text(trim(text_of(written)));
  std::erase(text, '_');
  if (text.starts_with('+')) text.erase(0, 1);
  value = parse_number<double>(text).value_or(NAN);
  return std::isfinite(value) && allows(rule, value);
}

bool parse(const Json& written, const Rule& /*rule*/, std::string& value) {
  value = text_of(written);
  return written.is_string();
}

bool parse(const Json& written, const Rule& /*rule*/, fs::path& value) {
  value = text_of(written);
  return written.is_string();
}

bool parse(const Json& written, const Rule& rule, std::vector<double>& value) {
  for (const Json& item : items_of(written)) {
    if (!parse(item, rule, value.emplace_back())) return false;
  }
  const bool fits = rule.lengths == Rule::kAnyLength ||
                    (value.size() < 32 && (rule.lengths >> value.size() & 1U) != 0);
  return fits && (!rule.ascending || std::ranges::is_sorted(value));
}

bool parse(const Json& written, const Rule& /*rule*/, std::vector<std::string>& value) {
  for (const Json& item : items_of(written)) value.emplace_back(trim(text_of(item)));
  return !written.is_object();
}

std::string describe(bool, const Rule& /*rule*/) { return "true or false"; }
std::string describe(int, const Rule& rule) { return "a whole number" + bounds(rule); }
std::string describe(double, const Rule& rule) { return "a number" + bounds(rule); }
std::string describe(const std::string&, const Rule& /*rule*/) { return "text"; }
std::string describe(const fs::path&, const Rule& /*rule*/) { return "a path"; }

std::string describe(const std::vector<double>&, const Rule& rule) {
  std::vector<int> lengths;
  for (int length = 1; length < 32; ++length) {
    if ((rule.lengths >> length & 1U) != 0) lengths.push_back(length);
  }
  const std::string count =
      rule.lengths == Rule::kAnyLength ? "" : fmt::format("{} ", fmt::join(lengths, " or "));
  return fmt::format("a list of {}numbers{}{}", count, rule.ascending ? " in rising order" : "",
                     bounds(rule));
}

std::string describe(const std::vector<std::string>&, const Rule& /*rule*/) {
  return "a list of texts";
}

std::string text_of(const Json& written) {
  if (written.is_string()) return written.get<std::string>();
  if (!written.is_array()) return written.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::vector<std::string> items;
  for (const Json& item : written) items.push_back(text_of(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string quote(const Json& written) {
  return fmt::format("'{}'", to_valid_utf8(text_of(written).substr(0, 80)));
}

std::string canonical_choice(const Json& written) {
  static const std::map<std::string, std::string> aliases{
      {"yes", "true"},   {"on", "true"},    {"1", "true"},       {"no", "false"},
      {"off", "false"},  {"0", "false"},    {"fp16", "float16"}, {"bf16", "bfloat16"},
      {"prec1", "top1"}, {"prec5", "top5"}, {"crop", "center"},  {"pad", "border"}};
  const std::string text = to_lower(trim(text_of(written)));
  const auto alias = aliases.find(text);
  return alias == aliases.end() ? text : alias->second;
}

fs::path resolve(const fs::path& path, const fs::path& base) {
  if (path.empty() || is_url(path.native())) return path;
  if (const auto home = environment_variable("HOME"); home && *path.begin() == "~") {
    return *home + path.string().substr(1);
  }
  // Not made lexically normal: "link/.." is the parent of the link's target.
  std::error_code error;
  const fs::path absolute = fs::absolute(base / path);
  const fs::path folder = fs::weakly_canonical(absolute.parent_path(), error);
  return error ? absolute : (folder / absolute.filename()).lexically_normal();
}

}  // namespace trainer::values
