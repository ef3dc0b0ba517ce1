#include "dataset/detect/tables.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/folders.h"
#include "core/random.h"
#include "core/text.h"
#include "dataset/detect/path_column.h"
#include "dataset/names.h"
#include "dataset/sources/table_columns.h"

namespace trainer {
namespace {

constexpr size_t kMaxTables = 48;
// A folder with more has a file of notes for each image.
constexpr int kMaxTablesInAFolder = 24;

constexpr int64_t kRowsMatched = 2000;

bool is_found_unaided(std::string_view text, const fs::path& origin, Media media, size_t column) {
  try {
    return FileTable(text, origin, {.media = media}).path_column() == column;
  } catch (const NoLabelsError&) {
    return false;
  }
}

std::vector<size_t> label_columns_if_any(const FileTable& table, const TableFormat& format) {
  try {
    return table.label_columns(format, {});
  } catch (const NoLabelsError&) {
    return {};  // it may still say which files are in a split
  }
}

// What path_column must say for this column to be read: nothing, if that is found anyway.
std::string name_of_paths(std::string_view text, const fs::path& origin, Media media,
                          const std::vector<Cells>& rows, size_t column, const FileIndex& index) {
  if (is_found_unaided(text, origin, media, column)) return "";
  const auto widest = std::ranges::max(rows, {}, &Cells::size).size();
  const Cells& first = *std::ranges::find_if(
      rows, [&](const Cells& row) { return row.size() > column && 2 * row.size() > widest; });
  const std::string& cell = first[column];
  const bool is_heading = first.size() > 1 && !words_of(cell).empty() &&
                          index.find(cell, {}).files.empty() &&
                          cell.find_first_of("0123456789/") == std::string::npos;
  return is_heading ? cell : column_by_place(column);
}

void match_rows(FoundTable& found, const FileTable& table, const std::vector<size_t>& labels,
                const FileIndex& index) {
  for (FileTable all = table; all.next();) ++found.rows;
  FileTable rows = table;
  const int64_t step = 1 + found.rows / kRowsMatched;
  for (int64_t i = 0; auto row = rows.next(); ++i) {
    // At even steps, labels that take turns could all be one.
    if (i % step != Rng(i / step, Purpose::kSample).below(step)) continue;
    std::string& cell = row->cells[table.path_column()];
    std::ranges::replace(cell, '\\', '/');
    const auto files =
        index.find(cell, {folder_of(found.path), found.split.value_or(Split::kTrain), row->cells})
            .files;
    if (files.empty()) {
      found.has_missing_files = true;
      continue;
    }
    if (files.size() > 1) found.tie = files;
    std::string label;
    for (const size_t column : labels) label += row->cells[column];
    const std::string& separator = found.reading.format.separator;
    if (found.reading.format.kind == LabelKind::kClass && !separator.empty())
      label = label.substr(0, label.find(separator));
    found.files_and_labels.emplace_back(files[0], std::move(label));
  }
}

PassedOver failure_of(const DataTree& tree, const FileIndex& index, const std::string& path,
                      const InputError& error) {
  const fs::path file = tree.root / path;
  PassedOver failure{path, error.what(), dynamic_cast<const RegionsError*>(&error) != nullptr};
  if (failure.reason.starts_with(file.native() + ' '))
    failure.reason.replace(0, file.native().size(), "it");
  if (dynamic_cast<const OtherFilesError*>(&error) == nullptr ||
      split_in_path(path).value_or(Split::kTrain) != Split::kTrain)
    return failure;
  const std::vector<Cells> rows = first_rows(read_table_text(file), file, tree.media, index);
  failure.suggests_labels = rows.back().size() > 1;
  const bool has_labels = label_column_in(rows[0]) || has_word(stem_of(path), {"label", "labels"});
  for (const Cells& row : has_labels ? rows : std::vector<Cells>{}) {
    for (const std::string& cell : row) {
      for (const std::string_view word : split(cell, '/')) failure.words.emplace_back(word);
    }
  }
  return failure;
}

}  // namespace

FoundTable examine_table(const DataTree& tree, const FileIndex& index, const std::string& path,
                         const GivenReading& given) {
  const fs::path file = tree.root / path;
  const std::string text = read_table_text(file);
  TableFormat format{.media = tree.media,
                     .path_column = given.format.path_column,
                     .label_columns = given.format.label_columns};
  if (format.path_column.empty()) {
    refuse_boxes_and_pixels(with_short_lines(text, file), file);
    std::vector<Cells> rows = first_rows(text, file, tree.media, index);
    const size_t column = column_of_paths(rows, file, tree, index);
    format.path_column = name_of_paths(text, file, tree.media, rows, column, index);
  }
  // Other splits' tables may lack these.
  const Cells header = FileTable(text, file, format).header();
  for (const auto key : {&TableFormat::group_column, &TableFormat::split_column}) {
    if (!(given.format.*key).empty() && column_headed(header, {given.format.*key}))
      format.*key = given.format.*key;
  }
  FoundTable found{path, survey_table(text, file, format, &index, given.kind), split_in_path(path)};
  const FileTable table(text, file, found.reading.format);
  found.has_header = table.header().size() > 1;
  const std::vector<size_t> labels = label_columns_if_any(table, found.reading.format);
  if (labels.size() == 1)
    found.label_heading = found.has_header && labels[0] < table.header().size()
                              ? table.header()[labels[0]]
                              : column_by_place(labels[0]);
  match_rows(found, table, labels, index);
  // One value in every row only holds the place, as in a sample submission.
  std::set<std::string_view> distinct;
  for (const auto& [index_of_file, label] : found.files_and_labels) distinct.insert(label);
  found.distinct_labels = distinct.size();
  // Nobody hides the labels of validation, though.
  found.has_labels = distinct.size() > 1 ||
                     (found.split == Split::kVal && !distinct.empty() && !distinct.contains(""));
  return found;
}

std::vector<FoundTable> find_tables(const DataTree& tree, const FileIndex& index,
                                    const GivenReading& given,
                                    std::vector<PassedOver>& passed_over) {
  std::map<std::string_view, int> in_folder;
  for (const std::string& path : tree.tables) ++in_folder[folder_of(path)];
  std::vector<FoundTable> tables;
  std::optional<PassedOver> first_note;
  size_t tried = 0;
  for (const std::string& path : tree.tables) {
    const std::string_view stem = stem_of(path);
    const bool is_likely = split_named_by(stem) || has_word(stem, {"labels", "label", "metadata",
                                                                   "classes", "annotations"});
    const bool is_note = in_folder[folder_of(path)] > kMaxTablesInAFolder &&
                         (!is_likely || index.find(stem, {}).is_whole);
    PassedOver failure{path,
                       "it is one of many small files, and trainer takes one table for a split"};
    if (is_note && first_note) {
      failure = {path, first_note->reason, first_note->suggests_labels};
    } else if (has_word(stem, {"submission", "readme", "license", "predictions"})) {
      failure.reason = "its name says that it has no labels";
    } else if (++tried > kMaxTables) {
      failure.reason =
          fmt::format("only {} tables are tried; name it in data_loader.label_file", kMaxTables);
    } else {
      try {
        FoundTable table = examine_table(tree, index, path, given);
        if (!is_note && !table.files_and_labels.empty()) {
          tables.push_back(std::move(table));
          continue;
        }
        if (!is_note) failure.reason = "its rows name none of the files";
      } catch (const InputError& error) {
        const bool is_damaged = dynamic_cast<const NoLabelsError*>(&error) == nullptr;
        if (!is_note || dynamic_cast<const RegionsError*>(&error) != nullptr)
          failure = failure_of(tree, index, path, error);
        if (is_damaged && is_likely) spdlog::warn("{}", error.what());
        failure.suggests_labels = failure.suggests_labels || (is_damaged && is_likely);
      }
      // An empty note, of a picture without objects, says nothing of the others.
      if (is_note && size_of_file(tree.root / path) > 0) first_note = failure;
      if (is_note) --tried;
    }
    passed_over.push_back(std::move(failure));
  }
  return tables;
}

}  // namespace trainer
