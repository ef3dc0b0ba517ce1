#include "data/table_survey.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "data/label_cells.h"
#include "data/names.h"
#include "data/table_columns.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

constexpr size_t kMostDistinctCells = 5000;
constexpr size_t kRowsSearchedForRepeats = 100'000;

const Cells kGroupHeadings{"patientid", "patient", "subjectid", "subject",
                           "personid",  "groupid", "lesionid",  "caseid"};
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
  bool holds_classes(int64_t rows) const {
    return distinct.size() > 1 && 2 * std::ssize(distinct) <= rows &&
           !is_headed(kIdentifierWords) && !holds_measurements();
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

bool repeats_files(FileTable table, size_t column, const FileIndex* files) {
  SampleList samples;
  LabelNumbers numbers;
  for (auto row = table.next(); row && samples.paths.size() < kRowsSearchedForRepeats;
       row = table.next()) {
    std::string& path = samples.paths.emplace_back(row->cells[table.path_column()]);
    if (files != nullptr) {
      const FileIndex::Match match = files->find(path, {.cells = row->cells});
      if (!match.is_whole && match.files.size() == 1) path = files->path(match.files[0]);
    }
    samples.labels.push_back(numbers(row->cells[column]));
  }
  return repeats_paths(samples);
}

// What stands for each split in this column, if it names two or more. A flag does, under a heading
// such as is_valid.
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

void find_split_and_group(const FileTable& table, const std::vector<Column>& columns,
                          TableReading& reading) {
  TableFormat& format = reading.format;
  const Cells& header = table.header();
  for (const size_t i : table.other_columns(format)) {
    const auto values = split_values_in(columns[i]);
    if (!values || !format.split_column.empty()) continue;
    format.split_column = columns[i].heading.empty() ? column_by_place(i) : columns[i].heading;
    const bool are_usual =
        !columns[i].has_blanks &&
        std::ranges::all_of(columns[i].distinct, [&](const std::string& cell) {
          return std::ranges::any_of(format.split_names, [&](const Cells& names) {
            return column_headed(names, {cell}).has_value();
          });
        });
    if (!are_usual) reading.split_values = *values;
  }
  if (const auto group = column_headed(header, kGroupHeadings);
      group && header.size() > 2 && !columns[*group].has_blanks && *group != table.path_column())
    format.group_column = header[*group];
}

bool is_one_hot(FileTable table, const std::vector<size_t>& columns) {
  while (const std::optional<TableRow> row = table.next()) {
    const auto count = [&](int flag) {
      return std::ranges::count_if(
          columns, [&](size_t column) { return flag_in(row->cells[column]) == flag; });
    };
    if (count(1) != 1 || count(-1) > 0) return false;
  }
  return true;
}

// As "n01 12 30 96 80" does, perhaps several times over.
bool is_class_with_boxes(const std::string& cell) {
  const std::vector<std::string_view> words = tags_in(cell, " ");
  return words.size() >= 5 && !number_in(words[0], ',') &&
         std::ranges::all_of(words, [&](std::string_view word) {
           return word == words[0] || number_in(word, ',');
         });
}

// Among numbers that count from 0, a -1 says that there is no label.
void allow_missing_classes(const Column& column, TableFormat& format) {
  const auto is_index = [](const std::string& cell) { return whole_number(cell) >= 0; };
  const auto indices = std::ranges::count_if(column.distinct, is_index);
  if (column.has_blanks && column.filled > 0) format.blank = CellMeaning::kIgnore;
  if (column.has_flag(-1) &&
      std::ranges::count_if(column.distinct,
                            [](const auto& cell) { return cell.starts_with('-'); }) == 1 &&
      column.distinct.size() > 2 && (indices == 0 || column.has_flag(0)))
    format.uncertain = CellMeaning::kIgnore;
}

// The column whose heading comes nearest to saying that it has the labels.
std::optional<size_t> likeliest_labels(const Cells& header, const std::vector<Column>& columns,
                                       const std::vector<size_t>& others) {
  if (others.size() == 1) return others[0];
  std::optional<size_t> label = label_column_in(header);
  if (!label) label = column_headed(header, {"tags", "tag", "findinglabels"});
  if (label && std::ranges::count(others, *label) > 0) return label;
  for (const std::string_view word : {"label", "labels", "class", "category", "species", "breed",
                                      "diagnosis", "dx", "target", "grade"}) {
    const auto has_it = [&](size_t i) { return has_word(columns[i].heading, {word}); };
    // class_1, class_2 and so on are columns of flags.
    const auto found = std::ranges::find_if(others, has_it);
    if (found != others.end() &&
        (std::ranges::count_if(others, has_it) == 1 || !columns[*found].holds_flags()))
      return *found;
  }
  return std::nullopt;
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
                            const FileIndex* files, TableFormat& format) {
  if (column.filled > 0 && std::ranges::all_of(column.distinct, is_class_with_boxes)) {
    format.separator = " ";
    return "";
  }
  if (column.holds_measurements()) {
    choose_columns({&column}, LabelKind::kNumbers, format);
    return "the labels are measurements";
  }
  const std::optional<std::string> separator = tag_separator(column.cells());
  // Looking for the files is slow, and seldom needed.
  if (!separator && !(repeats_files(table, index, nullptr) && repeats_files(table, index, files))) {
    allow_missing_classes(column, format);
    return "";
  }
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

TableReading survey_table(std::string_view text, const fs::path& origin, TableFormat format,
                          const FileIndex* files) {
  const FileTable table(text, origin, format);
  const Cells& header = table.header();
  const std::vector<Column> columns = summarize_columns(table);
  TableReading reading{std::move(format), ""};
  TableFormat& read_as = reading.format;
  find_split_and_group(table, columns, reading);
  const std::vector<size_t> others = read_as.label_columns.empty()
                                         ? table.other_columns(read_as)
                                         : table.label_columns(read_as, {});
  read_as.label_columns.clear();

  std::vector<size_t> flags;
  std::vector<size_t> measured;
  std::vector<size_t> classes;
  for (const size_t i : others) {
    if (columns[i].filled > 0 && columns[i].holds_flags()) flags.push_back(i);
    if (columns[i].holds_measurements()) measured.push_back(i);
    if (columns[i].holds_classes(columns[table.path_column()].filled)) classes.push_back(i);
  }
  std::optional<size_t> label = likeliest_labels(header, columns, others);
  if (label && to_lower(columns[*label].heading) == "y" && measured.size() > 1) label.reset();
  const bool is_guess = !label && flags.size() < 2 && !classes.empty() &&
                        (measured.empty() || classes[0] < measured[0]);
  if (is_guess) label = classes[0];
  const auto choose = [&](const std::vector<size_t>& chosen, LabelKind kind) {
    std::vector<const Column*> pointers;
    pointers.reserve(chosen.size());
    for (const size_t i : chosen) pointers.push_back(&columns[i]);
    choose_columns(pointers, kind, read_as);
  };
  const auto heading_of = [&](size_t i) {
    return columns[i].heading.empty() ? column_by_place(i) : columns[i].heading;
  };

  if (label) {
    reading.reason = read_one_column(table, columns[*label], *label, files, read_as);
    if (table.other_columns(read_as).size() > 1 && label != label_column_in(header)) {
      read_as.label_columns = {heading_of(*label)};
      std::ranges::copy(measured, std::back_inserter(classes));
      std::erase(classes, *label);
      std::ranges::transform(classes, std::back_inserter(reading.other_columns), heading_of);
    }
  } else if (flags.size() > 1 && is_one_hot(table, flags)) {
    std::ranges::transform(flags, std::back_inserter(read_as.label_columns), heading_of);
    reading.reason = fmt::format("each row has a single 1 in {} columns", flags.size());
  } else if (flags.size() > 1) {
    choose(flags, LabelKind::kTags);
    reading.reason = fmt::format("{} columns hold 0 or 1", flags.size());
  } else if (!measured.empty()) {
    choose(measured, LabelKind::kNumbers);
    reading.reason = "the labels are measurements";
  }
  return reading;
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
