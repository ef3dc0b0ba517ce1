#include "dataset/detect/table_survey.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/column_summary.h"
#include "dataset/sources/label_cells.h"
#include "dataset/sources/table_columns.h"

namespace trainer {
namespace {

bool repeats_files(FileTable table, size_t column, const FileIndex* files) {
  SampleList samples;
  LabelEncoder numbers;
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

void find_split_and_group(const FileTable& table, const std::vector<Column>& columns,
                          TableReading& reading) {
  TableFormat& format = reading.format;
  const Cells& header = table.header();
  const auto is_given = [&](size_t i) {
    return !format.split_column.empty() && column_headed(header, {format.split_column}) == i;
  };
  for (const size_t i : table.other_columns({.group_column = format.group_column})) {
    const auto values = split_values_in(columns[i]);
    if (!values || !(format.split_column.empty() || is_given(i))) continue;
    if (!is_given(i))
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
  if (const auto group = group_column_in(header); group && format.group_column.empty() &&
                                                  !columns[*group].has_blanks &&
                                                  *group != table.path_column())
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

// Whether the cell is a class and a box, such as "n01 12 30 96 80", perhaps several times over.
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
  if (others.size() == 2 && to_lower(columns[others[0]].heading) == "id") return others[1];
  if (others.size() == 2 && to_lower(columns[others[1]].heading) == "id") return others[0];
  std::optional<size_t> label = label_column_in(header);
  if (!label) label = column_headed(header, {"tags", "tag", "findinglabels"});
  if (label && std::ranges::count(others, *label) > 0) return label;
  for (const std::string_view word : {"label", "labels", "class", "category", "species", "breed",
                                      "diagnosis", "dx", "target", "grade", "choice"}) {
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
                            const FileIndex* files, std::optional<LabelKind> wanted,
                            TableFormat& format) {
  if (column.filled > 0 && std::ranges::all_of(column.distinct, is_class_with_boxes)) {
    format.separator = " ";
    return "";
  }
  if (wanted ? wanted == LabelKind::kNumbers : column.holds_measurements()) {
    choose_columns({&column}, LabelKind::kNumbers, format);
    return "the labels are measurements";
  }
  const std::optional<std::string> separator = tag_separator(column.cells());
  // Looking for the files is slow, and seldom needed.
  if (wanted ? wanted == LabelKind::kClass
             : !separator &&
                   !(repeats_files(table, index, nullptr) && repeats_files(table, index, files))) {
    allow_missing_classes(column, format);
    return "";
  }
  choose_columns({&column}, LabelKind::kTags, format);
  format.separator = separator.value_or("|");
  return separator ? "cells hold several tags" : "a file has a row for each of its tags";
}

}  // namespace

TableReading survey_table(std::string_view text, const fs::path& origin, TableFormat format,
                          const FileIndex* files, std::optional<LabelKind> wanted) {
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
  if (wanted == LabelKind::kNumbers) {
    const auto holds_numbers = [&](size_t i) { return columns[i].holds_numbers(); };
    if (label && !holds_numbers(*label) && std::ranges::any_of(others, holds_numbers))
      label.reset();
    if (measured.empty()) std::ranges::copy_if(others, std::back_inserter(measured), holds_numbers);
    flags.clear();
  } else if (!label && flags.size() < 2 && !classes.empty() &&
             (wanted || measured.empty() || classes[0] < measured[0])) {
    label = classes[0];
  } else if (!label && flags.size() < 2 && wanted && !measured.empty()) {
    label = measured[0];
  }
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
    reading.reason = read_one_column(table, columns[*label], *label, files, wanted, read_as);
    if (table.other_columns(read_as).size() > 1 && label != label_column_in(header)) {
      read_as.label_columns = {heading_of(*label)};
      std::ranges::copy(measured, std::back_inserter(classes));
      std::erase(classes, *label);
      std::ranges::transform(classes, std::back_inserter(reading.other_columns), heading_of);
    }
  } else if (flags.size() > 1 &&
             (wanted ? wanted == LabelKind::kClass : is_one_hot(table, flags))) {
    std::ranges::transform(flags, std::back_inserter(read_as.label_columns), heading_of);
    reading.reason = fmt::format("each row has a single 1 in {} columns", flags.size());
  } else if (flags.size() > 1) {
    choose(flags, LabelKind::kTags);
    reading.reason = fmt::format("{} columns hold 0 or 1", flags.size());
  } else if (!measured.empty()) {
    choose(measured, LabelKind::kNumbers);
    reading.reason = "the labels are measurements";
    if (read_as.label_columns.empty() && measured.size() < table.other_columns(read_as).size())
      std::ranges::transform(measured, std::back_inserter(read_as.label_columns), heading_of);
    std::ranges::transform(classes, std::back_inserter(reading.other_columns), heading_of);
    for (const size_t i : measured) std::erase(reading.other_columns, heading_of(i));
  }
  if (read_as.group_column.empty() && label) {
    for (const size_t i : others) {
      const auto kinds = std::ssize(columns[i].distinct);
      if (i != *label && !columns[i].holds_flags() && !columns[i].holds_measurements() &&
          kinds >= 4 && 2 * kinds <= columns[i].filled)
        reading.repeating_columns.push_back(heading_of(i));
    }
  }
  return reading;
}

}  // namespace trainer
