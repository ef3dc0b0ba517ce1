#include <fmt/ranges.h>

#include <algorithm>

#include "core/text.h"
#include "dataset/sources/formats.h"
#include "dataset/sources/image_folder.h"
#include "dataset/sources/label_cells.h"

namespace trainer {
namespace {

using Lines = std::span<const std::string_view>;
using Grid = std::vector<std::vector<std::string_view>>;

constexpr size_t kMaxAlignedWidth = 4096;

bool is_even(const Grid& grid) {
  return grid[0].size() > 2 &&
         std::ranges::all_of(grid, [&](const auto& row) { return row.size() == grid[0].size(); });
}

Grid cut_at_gaps(Lines lines, std::string_view gap) {
  Grid grid;
  for (std::string_view line : lines) {
    std::vector<std::string_view>& row = grid.emplace_back();
    while (!(line = trim(line)).empty()) {
      row.push_back(line.substr(0, line.find(gap)));
      line.remove_prefix(row.back().size());
    }
  }
  return grid;
}

// Cuts where every line has a space, which also keeps an empty cell in its place.
Grid cut_at_gutters(Lines lines) {
  std::vector<bool> is_used(kMaxAlignedWidth + 1);
  for (const std::string_view line : lines) {
    for (size_t i = 0; i < line.size(); ++i) is_used[i] = is_used[i] || line[i] != ' ';
  }
  Grid grid(lines.size());
  for (size_t begin = 0, end = 0; begin < is_used.size(); begin = ++end) {
    while (is_used[end]) ++end;
    for (size_t i = 0; end > begin && i < lines.size(); ++i)
      grid[i].push_back(trim(lines[i].substr(std::min(begin, lines[i].size()), end - begin)));
  }
  return grid;
}

// Between single spaces, the words may be one name or tags. But no list of tags has a measurement
// in one place and a word in another.
bool has_numbers_beside_words(std::span<const std::vector<std::string_view>> rows) {
  bool has_numbers = false;
  bool has_words = false;
  for (size_t column = 1; column < rows[0].size(); ++column) {
    const auto is_number = [&](const auto& row) { return number_in(row[column], ',').has_value(); };
    const auto is_fraction = [&](const auto& row) {
      return row[column].find('.') != std::string::npos;
    };
    has_numbers = has_numbers ||
                  (std::ranges::all_of(rows, is_number) && std::ranges::any_of(rows, is_fraction));
    has_words = has_words || std::ranges::none_of(rows, is_number);
  }
  return has_numbers && has_words;
}

}  // namespace

std::optional<std::string> aligned_columns_as_table(std::string_view text) {
  if (text.find_first_of(",;|\t\"") != std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> all = split(text, '\n');
  const auto is_gap = [](std::string_view line) {
    return line.starts_with('#') || line.find_first_not_of("-= \r") == std::string_view::npos;
  };
  std::vector<std::string_view> lines;
  std::ranges::remove_copy_if(all, std::back_inserter(lines), is_gap);
  if (lines.size() < 3 ||
      std::ranges::max(lines, {}, &std::string_view::size).size() > kMaxAlignedWidth)
    return std::nullopt;

  // The first line may be a header or a title, and so decides nothing.
  const Lines body = Lines(lines).subspan(1);
  const auto is_padded = [](std::string_view line) {
    return trim(line).find("  ") != std::string::npos;
  };
  std::string_view gap = "  ";
  Grid grid = cut_at_gaps(body, gap);
  const auto is_pair = [](const auto& row) { return row.size() == 2; };
  if (!is_even(grid) && !std::ranges::all_of(grid, is_pair)) grid = cut_at_gaps(body, gap = " ");
  const bool has_padding = std::ranges::any_of(body, is_padded);
  if (is_even(grid) && (has_padding || has_numbers_beside_words(grid))) {
    Grid first = cut_at_gaps(Lines(lines).first(1), gap);
    if (first[0].size() != grid[0].size()) first = cut_at_gaps(Lines(lines).first(1), " ");
    grid.insert(grid.begin(), first[0]);
  } else if (has_padding && !std::ranges::all_of(grid, is_pair)) {
    grid = cut_at_gutters(lines);
  } else {
    return std::nullopt;
  }
  // A name with a space must not have been cut.
  const auto begins_with_file = [](const auto& row) {
    const auto file = std::ranges::find_if(row, names_media);
    return file == row.end() || std::all_of(row.begin(), file, [](auto cell) {
             return number_in(cell, ',').has_value();
           });
  };
  if (grid.back().size() < 3 || (gap == " " && !std::ranges::all_of(grid, begins_with_file)))
    return std::nullopt;

  std::string table;
  for (auto row = grid.begin(); const std::string_view line : all)
    table += is_gap(line) ? "\n" : fmt::format("{}\n", fmt::join(*row++, "\t"));
  return table;
}

}  // namespace trainer
