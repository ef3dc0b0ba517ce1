#include "data/table_survey.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "data/label_cells.h"
#include "data/table_columns.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

constexpr size_t kMostDistinctCells = 5000;
constexpr size_t kRowsSearchedForRepeats = 100'000;

const Cells kSplitHeadings{"split", "set", "subset", "partition", "dataset", "stage"};
const Cells kGroupHeadings{"patientid", "patient", "subjectid", "subject", "personid", "groupid"};
const Cells kMeasureWords{"*age",     "age_*",    "*count*", "*price*",  "*year*",
                          "*weight*", "*height*", "*width*", "*length*", "*score*",
                          "*angle*",  "*depth*",  "[xy]",    "*_[xy]",   "[xy][0-9]*"};
const Cells kIdentifierWords{"id", "*_id", "* id", "index", "*fold", "unnamed*"};

struct Column {
  std::string heading;
  /// Up to a limit, and without the blank ones.
  std::set<std::string> distinct{};
  int64_t filled = 0;
  bool has_blanks = false;

  Cells cells() const { return {distinct.begin(), distinct.end()}; }
  bool is_headed(const Cells& patterns) const { return matches_any(to_lower(heading), patterns); }
  bool has_flag(int flag) const {
    return std::ranges::any_of(distinct, [&](const auto& cell) { return flag_in(cell) == flag; });
  }
  bool holds_flags() const {
    return std::ranges::all_of(distinct,
                               [](const auto& cell) { return flag_in(cell).has_value(); });
  }
  bool holds_measurements() const {
    const auto is_number = [](const auto& cell) { return number_in(cell, ';').has_value(); };
    if (is_headed(kIdentifierWords)) return false;
    return look_measured(cells(), filled) || (is_headed(kMeasureWords) && distinct.size() > 5 &&
                                              !is_headed({"*image", "*stage", "*language"}) &&
                                              std::ranges::all_of(distinct, is_number));
  }
};

std::vector<Column> summarize_columns(FileTable table) {
  std::vector<Column> columns(table.width());
  for (size_t i = 0; table.header().size() > 1 && i < table.header().size(); ++i)
    columns[i].heading = table.header()[i];
  while (const std::optional<TableRow> row = table.next()) {
    for (size_t i = 0; i < columns.size(); ++i) {
      Column& column = columns[i];
      if (is_blank_cell(row->cells[i])) {
        column.has_blanks = true;
      } else if (column.distinct.size() < kMostDistinctCells) {
        column.distinct.insert(row->cells[i]);
        ++column.filled;
      }
    }
  }
  return columns;
}

bool has_row_for_each_tag(FileTable table, size_t column) {
  SampleList samples;
  LabelNumbers numbers;
  for (auto row = table.next(); row && samples.paths.size() < kRowsSearchedForRepeats;
       row = table.next()) {
    samples.paths.push_back(row->cells[table.path_column()]);
    samples.labels.push_back(numbers(row->cells[column]));
  }
  return repeats_paths(samples);
}

void find_split_and_group(const Cells& header, const std::vector<Column>& columns,
                          TableFormat& format) {
  const auto names_split = [&](const std::string& cell) {
    return std::ranges::any_of(format.split_names, [&](const Cells& names) {
      return column_headed(names, {cell}).has_value();
    });
  };
  if (const auto split = column_headed(header, kSplitHeadings);
      split && columns[*split].filled > 0 &&
      std::ranges::all_of(columns[*split].distinct, names_split))
    format.split_column = header[*split];
  if (const auto group = column_headed(header, kGroupHeadings);
      group && header.size() > 2 && !columns[*group].has_blanks)
    format.group_column = header[*group];
}

void choose_columns(const std::vector<const Column*>& chosen, LabelKind kind, TableFormat& format) {
  format.kind = kind;
  for (const Column* column : chosen) {
    if (!column->heading.empty()) format.label_columns.push_back(column->heading);
    if (column->has_blanks && kind == LabelKind::kNumbers) format.blank = CellMeaning::kIgnore;
    if (chosen.size() == 1 || kind != LabelKind::kTags) continue;
    if (column->has_blanks) format.blank = CellMeaning::kNegative;
    if (column->has_flag(-1)) format.uncertain = CellMeaning::kIgnore;
  }
  // A column that has only 1 and -1, as CelebA's have, says yes and no.
  if (format.uncertain == CellMeaning::kIgnore && format.blank == CellMeaning::kRefuse &&
      std::ranges::none_of(chosen, [](const Column* column) { return column->has_flag(0); }))
    format.uncertain = CellMeaning::kNegative;
}

// A table whose labels are in one column.
std::string read_one_column(const FileTable& table, const Column& column, size_t index,
                            TableFormat& format) {
  if (column.holds_measurements()) {
    choose_columns({&column}, LabelKind::kNumbers, format);
    return "the labels are measurements";
  }
  const std::optional<std::string> separator = tag_separator(column.cells());
  if (!separator && !has_row_for_each_tag(table, index)) return "";
  choose_columns({&column}, LabelKind::kTags, format);
  format.separator = separator.value_or("|");
  return separator ? "cells hold several tags" : "a file has a row for each of its tags";
}

}  // namespace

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
    const bool recur = 2 * recombined > std::ssize(combinations) &&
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

TableReading survey_table(std::string_view text, const fs::path& origin, Media media) {
  TableFormat format{.media = media};
  const FileTable table(text, origin, format);
  const Cells& header = table.header();
  const std::vector<Column> columns = summarize_columns(table);
  find_split_and_group(header, columns, format);

  const std::vector<size_t> others = table.other_columns(format);
  std::vector<const Column*> flags;
  std::vector<const Column*> measured;
  for (const size_t i : others) {
    if (columns[i].filled > 0 && columns[i].holds_flags()) flags.push_back(&columns[i]);
    if (columns[i].holds_measurements()) measured.push_back(&columns[i]);
  }
  std::optional<size_t> label = label_column_in(header);
  if (!label) label = column_headed(header, {"tags", "tag", "findinglabels"});
  if (others.size() == 1) label = others[0];
  if (label && header.size() > *label && to_lower(header[*label]) == "y" && measured.size() > 1)
    label.reset();

  std::string reason;
  if (label) {
    reason = read_one_column(table, columns[*label], *label, format);
    if (reason.empty() && others.size() > 1 && label != label_column_in(header))
      format.label_columns = {header[*label]};
  } else if (flags.size() > 1) {
    choose_columns(flags, LabelKind::kTags, format);
    reason = fmt::format("{} columns hold 0 or 1", flags.size());
  } else if (!measured.empty()) {
    choose_columns(measured, LabelKind::kNumbers, format);
    reason = "the labels are measurements";
  }
  return {std::move(format), std::move(reason)};
}

}  // namespace trainer
