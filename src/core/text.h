#pragma once

#include <charconv>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainer {

std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view first_line(std::string_view text);

inline bool is_url(std::string_view text) {
  return text.starts_with("https://") || text.starts_with("http://");
}

/// Removes the user, the password and the query, which may hold a signature, from each URL in
/// `text`.
std::string without_secrets(std::string_view text);

/// The number that the whole of `text` spells, if any.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

/// Whether a shell pattern matches the dotted `name`, or a module that holds it: "layer[12]"
/// matches "layer1.0.conv1.weight".
bool matches(const std::string& name, const std::string& pattern);
bool matches_any(const std::string& name, const std::vector<std::string>& patterns);

/// timm's order of classes and files: case is ignored, and "2" comes before "10".
bool natural_less(std::string_view left, std::string_view right);

/// The candidate that the fewest edits turn `name` into.
std::string nearest(std::string_view name, const std::vector<std::string>& candidates);

/// Rewrites bytes that are not UTF-8, which file names may hold and JSON may not, as \xNN.
std::string to_valid_utf8(std::string_view bytes);

/// Rewrites what a terminal would obey, but for tabs and line ends, as \xNN.
std::string without_controls(std::string_view text);

/// Whether JSON has more than 64 brackets open at once. Copying such a value would fill the stack.
bool nests_too_deep(std::string_view json);

/// `text` as one word of a shell command, quoted if need be.
std::string shell_word(const std::string& text);

/// "1 file" or "2 files".
std::string counted(int64_t count, std::string_view noun);
/// Formats a duration as "0:07", "12:30" or "3:05:00".
std::string format_duration(double seconds);
/// Formats a count as "950", "11.69M" or "4.09G".
std::string format_count(int64_t count);

}  // namespace trainer
