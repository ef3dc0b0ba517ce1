#include "dataset/detect/tables.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/table_columns.h"

namespace trainer {
namespace {

constexpr size_t kMaxTables = 48;
// A folder with more has a file of notes for each image.
constexpr int kMaxTablesInAFolder = 24;
constexpr size_t kRowsSearchedForPaths = 200;
constexpr size_t kColumnsSearchedForPaths = 32;
constexpr int64_t kRowsMatched = 2000;

std::vector<Cells> first_rows(std::string_view text, const fs::path& origin, Media media,
                              const FileIndex& index) {
  std::vector<Cells> rows;
  TableReader reader(with_short_lines(text, origin));
  for (auto row = reader.next(); row && rows.size() < kRowsSearchedForPaths; row = reader.next()) {
    if (row->cells[0].starts_with('#')) continue;
    if (row->cells.size() == 1)
      row->cells = split_at_space(row->cells[0], media, /*has_extension=*/false);
    // An id and then the path, unless a file's name has that space.
    if (row->cells.size() == 1 && !index.find(row->cells[0], {}).is_whole)
      row->cells = split_at_first_space(row->cells[0]);
    for (std::string& cell : row->cells) std::ranges::replace(cell, '\\', '/');
    rows.push_back(std::move(row->cells));
  }
  return rows;
}

// The column that names most files. Numbers name some by chance, and so lose a tie.
std::optional<size_t> column_of_paths(const std::vector<Cells>& rows, const DataTree& tree,
                                      const FileIndex& index) {
  std::optional<size_t> best;
  std::tuple<bool, bool, int64_t, bool> highest{};
  for (size_t column = 0; column < kColumnsSearchedForPaths; ++column) {
    std::set<int32_t> files;
    int64_t weight = 0;
    int64_t found = 0;
    bool has_extensions = false;
    bool has_letters = false;
    for (const Cells& row : rows) {
      if (column >= row.size()) continue;
      const FileIndex::Match match = index.find(row[column], {.cells = row});
      if (match.files.empty() ||
          (!match.is_whole && match.files.size() > 1 && row[column].find('/') == std::string::npos))
        continue;
      ++found;
      if (files.insert(match.files[0]).second) weight += match.is_whole ? 2 : 1;
      has_extensions = has_extensions || has_extension_of(tree.media, row[column]);
      has_letters = has_letters || !whole_number(row[column]);
    }
    const bool is_headed =
        !rows.empty() && column < rows[0].size() && is_path_heading(rows[0][column]);
    const std::tuple rank{has_extensions, has_letters || is_headed, weight, is_headed};
    const int64_t needed_fifths = has_letters || is_headed ? 1 : 4;
    const bool is_plausible = has_extensions || (5 * found >= needed_fifths * std::ssize(rows) &&
                                                 8 * std::ssize(files) >= found);
    if (found > 0 && is_plausible && (!best || rank > highest)) {
      best = column;
      highest = rank;
    }
  }
  return best;
}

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
    if (i % step != 0) continue;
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

}  // namespace

FoundTable examine_table(const DataTree& tree, const FileIndex& index, const std::string& path,
                         const TableFormat& given) {
  const fs::path file = tree.root / path;
  const std::string text = read_table_text(file);
  TableFormat format{
      .media = tree.media, .path_column = given.path_column, .label_columns = given.label_columns};
  if (format.path_column.empty()) {
    const std::vector<Cells> rows = first_rows(text, file, tree.media, index);
    const std::optional<size_t> column = column_of_paths(rows, tree, index);
    if (!column) throw NoLabelsError("no column of {} names files that are in {}", file, tree.root);
    format.path_column = name_of_paths(text, file, tree.media, rows, *column, index);
  }
  FoundTable found{path, survey_table(text, file, format, &index), split_in_path(path)};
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
                                    const TableFormat& given) {
  std::map<std::string_view, int> in_folder;
  for (const std::string& path : tree.tables) ++in_folder[folder_of(path)];
  std::vector<FoundTable> tables;
  size_t tried = 0;
  for (const std::string& path : tree.tables) {
    const std::string_view stem = stem_of(path);
    const bool is_likely = split_named_by(stem) || has_word(stem, {"labels", "label", "metadata",
                                                                   "classes", "annotations"});
    if (has_word(stem, {"submission", "readme", "license", "predictions"}) ||
        (in_folder[folder_of(path)] > kMaxTablesInAFolder &&
         (!is_likely || index.find(stem, {}).is_whole)))
      continue;
    if (++tried > kMaxTables) break;
    try {
      if (FoundTable table = examine_table(tree, index, path, given);
          !table.files_and_labels.empty())
        tables.push_back(std::move(table));
    } catch (const NoLabelsError&) {
      continue;  // it is about something else
    } catch (const InputError& error) {
      if (is_likely) spdlog::warn("{}", error.what());
    }
  }
  return tables;
}

}  // namespace trainer
