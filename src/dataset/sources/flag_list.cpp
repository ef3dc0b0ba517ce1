#include "dataset/sources/formats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "core/text.h"
#include "dataset/sources/label_cells.h"

namespace trainer {
namespace {

constexpr size_t kMaxLinesAbove = 4;

// The flags at the end of a line, whose first word is never one.
std::span<const std::string_view> flags_among(std::span<const std::string_view> words) {
  size_t first = words.size();
  while (first > 1 &&
         (words[first - 1] == "0" || words[first - 1] == "1" || words[first - 1] == "-1"))
    --first;
  return words.subspan(first);
}

// The header may lack a heading for the paths.
std::string lines_above(const std::vector<std::string_view>& lines, size_t flags) {
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    std::vector<std::string_view> words = tags_in(lines[i], " ");
    if (words.size() == flags) words.insert(words.begin(), "path");
    const bool is_header = i + 1 == lines.size() && words.size() == flags + 1;
    text += is_header ? fmt::format("{}\n", fmt::join(words, "\t")) : fmt::format("{}\n", lines[i]);
  }
  return text;
}

}  // namespace

std::optional<std::string> flag_list_as_table(std::string_view text) {
  std::vector<std::string_view> above;
  std::string rows;
  size_t width = 0;
  bool is_one_hot = true;
  for (size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find('\n'), text.size());
    const std::string_view line = text.substr(0, end);
    if (line.find_first_of(",;|\t\"") != std::string_view::npos) return std::nullopt;
    const std::vector<std::string_view> words = tags_in(line, " ");
    const auto flags = flags_among(words);
    if (width == 0 && flags.empty() && above.size() < kMaxLinesAbove) {
      above.push_back(line);
      continue;
    }
    if (!words.empty()) {
      if (width == 0) width = flags.size();
      if (flags.size() != width || width < 2) return std::nullopt;
      is_one_hot =
          is_one_hot && std::ranges::count(flags, "1") == 1 && std::ranges::count(flags, "-1") == 0;
      const std::string_view path(line.begin(), flags[0].begin());
      rows += fmt::format("{}\t{}", trim(path), fmt::join(flags, "\t"));
    }
    rows += '\n';
  }
  if (is_one_hot) return std::nullopt;
  return lines_above(above, width) + rows;
}

}  // namespace trainer
