#include "dataset/sources/row_splits.h"

#include <algorithm>

#include "core/text.h"
#include "dataset/names.h"

namespace trainer {
namespace {

// A list and its table need not agree on slashes and extensions.
std::string bare_key(std::string cell, Media media) {
  std::ranges::replace(cell, '\\', '/');
  if (has_extension_of(media, cell)) cell.resize(cell.rfind('.'));
  return cell;
}

std::optional<Split> split_in_cell(const std::string& cell, bool flags_training) {
  const std::optional<int> number = whole_number(cell);
  if (!number) return split_named_by(cell);
  if (*number < 0 || *number > (flags_training ? 1 : 2)) return std::nullopt;
  if (flags_training) return *number == 1 ? Split::kTrain : Split::kTest;
  return static_cast<Split>(*number);
}

}  // namespace

void parse_split_file(std::string_view text, const fs::path& file, Media media,
                      ListedSplits& splits) {
  const std::optional<Split> named = split_named_by(file.stem().native());
  const bool flags_training = has_word(file.stem().native(), {"train", "training"});
  TableReader reader(with_short_lines(text, file));
  for (bool is_first = true; std::optional<TableRow> row = reader.next(); is_first = false) {
    Cells& cells = row->cells;
    if (cells.size() == 1) cells = split_at_space(cells[0], media, named.has_value());
    const std::optional<Split> split = named ? named : split_in_cell(cells.back(), flags_training);
    if (is_first && (!split || is_path_heading(cells[0]))) continue;
    if (!split) {
      throw InputError("{}:{}: found the split '{}', expected train, val, test, or {}", file,
                       row->line, to_valid_utf8(cells.back().substr(0, 200)),
                       flags_training ? "1 for training and 0 for the test" : "0, 1 or 2");
    }
    if (splits.try_emplace(bare_key(cells[0], media), *split).first->second != split) {
      throw InputError("{}:{}: data_loader.split_files put '{}' into two splits", file, row->line,
                       to_valid_utf8(cells[0].substr(0, 200)));
    }
  }
}

RowSplits::RowSplits(const FileTable& table, const TableFormat& format)
    : table_(table), format_(format) {
  for (const fs::path& file : format.split_files)
    parse_split_file(read_table_text(file), file, format.media, listed_);
  for (const auto& [path, split] : listed_) {
    if (path.find('/') == std::string::npos) continue;
    auto& known = by_name_.try_emplace(std::string(file_name_of(path)), split).first->second;
    if (known != split) known.reset();
  }
  if (format.split_files.empty())
    column_ = table.column_named(format.split_column, "data_loader.split_column");
}

std::optional<Split> RowSplits::of(const TableRow& row) const {
  return column_ ? in_column(row, *column_) : in_files(row);
}

std::optional<Split> RowSplits::in_column(const TableRow& row, size_t column) const {
  const SplitNames& names = format_.split_names;
  for (size_t i = 0; i < names.size(); ++i) {
    if (column_headed(names[i], {row.cells[column]})) return static_cast<Split>(i);
  }
  if (format_.skips_other_splits) return std::nullopt;
  throw InputError(
      "{}:{}: found the split '{}', expected {}, {} or {}; data_loader.train_split, val_split "
      "and test_split give other names",
      table_.origin(), row.line, to_valid_utf8(row.cells[column].substr(0, 200)), names[0][0],
      names[1][0], names[2][0]);
}

std::optional<Split> RowSplits::in_files(const TableRow& row) const {
  const std::string path = bare_key(row.cells[table_.path_column()], format_.media);
  // The table's path or the listed one may have more leading folders than the other.
  for (std::string tail = path;; tail.erase(0, tail.find('/') + 1)) {
    if (const auto found = listed_.find(tail); found != listed_.end()) return found->second;
    if (tail.find('/') == std::string::npos) break;
  }
  if (const auto found = listed_.find(row.cells[0]); found != listed_.end()) return found->second;
  const auto found = by_name_.find(path);
  return found == by_name_.end() ? std::nullopt : found->second;
}

}  // namespace trainer
