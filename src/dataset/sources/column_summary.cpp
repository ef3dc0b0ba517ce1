#include "dataset/sources/column_summary.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/label_cells.h"

namespace trainer {
namespace {

constexpr size_t kMaxDistinctCells = 5000;

const Cells kMeasureWords{"*age",     "age_*",    "*count*", "*price*",  "*year*",
                          "*weight*", "*height*", "*width*", "*length*", "*score*",
                          "*angle*",  "*depth*",  "[xy]",    "*_[xy]",   "[xy][0-9]*"};
const Cells kIdentifierWords{"id", "*_id", "* id", "index", "*fold", "unnamed*"};

}  // namespace

bool Column::is_headed(const Cells& patterns) const {
  return matches_any(to_lower(heading), patterns);
}

bool Column::has_flag(int flag) const {
  return std::ranges::any_of(distinct, [&](const auto& cell) { return flag_in(cell) == flag; });
}

bool Column::holds_flags() const {
  return std::ranges::all_of(distinct, [](const auto& cell) { return flag_in(cell).has_value(); });
}

bool Column::holds_classes(int64_t rows) const {
  return distinct.size() > 1 && 2 * std::ssize(distinct) <= rows && !is_headed(kIdentifierWords) &&
         !holds_measurements();
}

bool Column::holds_numbers() const {
  return filled > 0 && !is_headed(kIdentifierWords) &&
         std::ranges::all_of(distinct,
                             [](const auto& cell) { return number_in(cell, ';').has_value(); });
}

bool Column::holds_measurements() const {
  if (is_headed(kIdentifierWords)) return false;
  return look_measured(cells(), filled) ||
         (is_headed(kMeasureWords) && distinct.size() > 5 &&
          !is_headed({"*image", "*stage", "*language"}) && holds_numbers());
}

std::vector<Column> summarize_columns(FileTable table) {
  std::vector<Column> columns(table.width());
  for (size_t i = 0; table.header().size() > 1 && i < table.header().size(); ++i)
    columns[i].heading = table.header()[i];
  while (const std::optional<TableRow> row = table.next()) {
    for (size_t i = 0; i < columns.size(); ++i) {
      Column& column = columns[i];
      if (is_blank_cell(row->cells[i])) {
        column.has_blanks = true;
      } else if (column.distinct.size() < kMaxDistinctCells) {
        column.distinct.insert(row->cells[i]);
        ++column.filled;
      }
    }
  }
  return columns;
}

std::optional<std::array<std::string, 3>> split_values_in(const Column& column) {
  std::array<std::string, 3> values;
  const std::optional<Split> flagged =
      column.holds_flags() ? split_named_by(column.heading) : std::nullopt;
  for (const std::string& cell : column.distinct) {
    std::optional<Split> split = split_named_by(cell);
    if (flagged)
      split =
          flag_in(cell) == 1 ? flagged : (flagged == Split::kTrain ? Split::kTest : Split::kTrain);
    if (split) values.at(static_cast<size_t>(*split)) = cell;
  }
  const auto named = 3 - std::ranges::count(values, "");
  const bool are_splits =
      !values[0].empty() && named > 1 && std::ssize(column.distinct) <= named + 2;
  return are_splits ? std::optional(values) : std::nullopt;
}

std::optional<std::string> tag_separator(const std::vector<std::string>& cells) {
  for (std::string separator : {"|", ";", ",", " "}) {
    // Names have spaces and commas too. But tags stand alone as well, or make many combinations.
    std::map<std::string_view, int> uses;
    std::set<std::string_view> alone;
    std::vector<std::vector<std::string_view>> combinations;
    for (const std::string& cell : cells) {
      if (cell.starts_with('[') && cell.ends_with(']')) return ",";
      std::vector<std::string_view> tags = tags_in(cell, separator);
      for (const std::string_view tag : tags) ++uses[tag];
      if (tags.size() == 1) alone.insert(tags[0]);
      if (tags.size() > 1) combinations.push_back(std::move(tags));
    }
    const auto recombined = std::ranges::count_if(combinations, [&](const auto& tags) {
      return std::ranges::all_of(tags, [&](std::string_view tag) { return uses[tag] > 1; });
    });
    const bool is_punctuation = separator == "|" || separator == ";";
    // No file has a tag twice: "3 1 1" is three columns.
    const bool has_stutter = std::ranges::any_of(combinations, [](const auto& tags) {
      return std::ranges::all_of(
                 tags, [](std::string_view tag) { return whole_number(tag).has_value(); }) &&
             std::set(tags.begin(), tags.end()).size() < tags.size();
    });
    const bool recur = !has_stutter && 2 * recombined > std::ssize(combinations) &&
                       (alone.size() > 1 || cells.size() > uses.size());
    if (!combinations.empty() && (is_punctuation || recur)) return separator;
  }
  return std::nullopt;
}

bool look_measured(const std::vector<std::string>& cells, int64_t samples) {
  bool has_fraction = false;
  for (const std::string& cell : cells) {
    const std::optional<double> number = number_in(cell, ';');
    if (!number) return false;
    has_fraction = has_fraction || *number != std::trunc(*number);
  }
  // Whole numbers are usually classes, unless hardly any of them comes twice.
  return has_fraction ? cells.size() > 2 : cells.size() >= 20 && 2 * std::ssize(cells) > samples;
}

bool repeats_paths(const SampleList& samples) {
  std::unordered_map<std::string_view, int32_t> labels;
  const size_t searched = std::min(samples.paths.size(), kRowsSearchedForRepeats);
  size_t repeats = 0;
  for (size_t i = 0; i < searched; ++i) {
    if (labels.try_emplace(samples.paths[i], samples.labels[i]).first->second != samples.labels[i])
      ++repeats;
  }
  return repeats > searched / 100;  // fewer are slips, which check reports
}

std::optional<std::string> heading_of_splits(std::string_view text, const fs::path& origin,
                                             const TableFormat& format) {
  const FileTable table(text, origin, format);
  const auto suggests_splits = [](const std::string& heading) {
    return has_word(heading, {"split", "set", "subset", "partition", "dataset", "stage", "usage",
                              "phase"}) ||
           split_named_by(heading);
  };
  if (std::ranges::none_of(table.header(), suggests_splits)) return std::nullopt;
  for (const Column& column : summarize_columns(table)) {
    if (suggests_splits(column.heading) && split_values_in(column)) return column.heading;
  }
  return std::nullopt;
}

}  // namespace trainer
