#include "core/text.h"

#include <fmt/format.h>

#include <fnmatch.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"

namespace trainer {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

// Removes and returns the leading run of digits, or of anything else.
std::string_view take_run(std::string_view& text, bool digits) {
  size_t length = 0;
  while (length < text.size() && is_digit(text[length]) == digits) ++length;
  const std::string_view run = text.substr(0, length);
  text.remove_prefix(length);
  return run;
}

std::strong_ordering compare_words(std::string_view a, std::string_view b) {
  return std::lexicographical_compare_three_way(
      a.begin(), a.end(), b.begin(), b.end(), [](char x, char y) {
        return static_cast<unsigned char>(lower(x)) <=> static_cast<unsigned char>(lower(y));
      });
}

std::strong_ordering compare_numbers(std::string_view a, std::string_view b) {
  if (a.empty() || b.empty()) return a.size() <=> b.size();
  a.remove_prefix(std::min(a.find_first_not_of('0'), a.size()));
  b.remove_prefix(std::min(b.find_first_not_of('0'), b.size()));
  return a.size() != b.size() ? a.size() <=> b.size() : a <=> b;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower);
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

bool matches(const std::string& name, const std::string& pattern) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

bool matches_any(const std::string& name, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches(name, pattern); });
}

bool natural_less(std::string_view left, std::string_view right) {
  std::string_view a = left;
  std::string_view b = right;
  while (!a.empty() || !b.empty()) {
    auto order = compare_words(take_run(a, false), take_run(b, false));
    if (std::is_eq(order)) order = compare_numbers(take_run(a, true), take_run(b, true));
    if (std::is_neq(order)) return std::is_lt(order);
  }
  return left < right;  // "a01" and "A1" still get one order on every machine
}

std::string nearest(std::string_view name, const std::vector<std::string>& candidates) {
  name = name.substr(0, 100);
  const auto best = std::ranges::min_element(
      candidates, {}, [&](const std::string& other) { return edit_distance(name, other); });
  return best == candidates.end() ? "" : *best;
}

std::string to_valid_utf8(std::string_view bytes) {
  std::string text;
  const auto* data = reinterpret_cast<const uint8_t*>(std::to_address(bytes.begin()));
  for (size_t end = 0, start = 0; start < bytes.size(); start = end) {
    UChar32 letter = 0;
    U8_NEXT(data, end, bytes.size(), letter);  // NOLINT(bugprone-inc-dec-in-conditions)
    for (size_t i = start; i < end; ++i)
      text += letter < 0 ? fmt::format("\\x{:02x}", data[i]) : std::string(1, bytes[i]);
  }
  return text;
}

std::string without_secrets(std::string_view text) {
  std::string clean;
  for (size_t scheme_end = 0; (scheme_end = text.find("://")) != std::string_view::npos;) {
    clean += text.substr(0, scheme_end + 3);
    text.remove_prefix(scheme_end + 3);
    std::string_view url = text.substr(0, text.find_first_of(" \t\r\n\""));
    url = url.substr(0, url.find_last_not_of("':;,.)") + 1);  // those belong to the sentence
    text.remove_prefix(url.size());
    url.remove_prefix(url.substr(0, url.find('/')).rfind('@') + 1);
    clean += url.substr(0, url.find_first_of("?#"));
  }
  return clean += text;
}

std::string without_controls(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    // In UTF-8, the second set of controls is C2 80 to C2 9F.
    const bool opens_one = byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    if (opens_one || byte == 0x7f || (byte < ' ' && byte != '\t' && byte != '\n')) {
      shown += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[opens_one ? ++i : i]));
    } else {
      shown += text[i];
    }
  }
  return shown;
}

bool nests_too_deep(std::string_view json) {
  int depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < json.size() && depth <= 64; ++i) {
    if (json[i] == '\\') {
      ++i;
    } else if (json[i] == '"' || json[i] == '\n') {
      is_quoted = json[i] == '"' && !is_quoted;
    } else if (!is_quoted && (json[i] == '[' || json[i] == '{')) {
      ++depth;
    } else if (!is_quoted && (json[i] == ']' || json[i] == '}')) {
      depth = std::max(depth - 1, 0);
    }
  }
  return depth > 64;
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-';
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + '\'';
}

std::string format_duration(double seconds) {
  const int64_t total = std::llround(seconds);
  if (total < 3600) return fmt::format("{}:{:02}", total / 60, total % 60);
  return fmt::format("{}:{:02}:{:02}", total / 3600, total / 60 % 60, total % 60);
}

std::string format_count(int64_t count) {
  const auto value = static_cast<double>(count);
  if (value >= 1e9) return fmt::format("{:.2f}G", value / 1e9);
  if (value >= 1e6) return fmt::format("{:.2f}M", value / 1e6);
  if (value >= 1e3) return fmt::format("{:.1f}k", value / 1e3);
  return std::to_string(count);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace trainer
