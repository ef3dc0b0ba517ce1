#pragma once

#include <unordered_map>

#include "dataset/sources/table_columns.h"

namespace trainer {

/// The split of each path or id.
using ListedSplits = std::unordered_map<std::string, Split>;

/// The file is a list that is named after its split, or a table whose last column is the split.
/// Throws InputError.
void parse_split_file(std::string_view text, const fs::path& file, Media media,
                      ListedSplits& splits);

/// Tells which split a row is of, by the format's split_column or split_files.
class RowSplits {
 public:
  /// `table` and `format` must outlive this. Throws InputError, as of() does.
  RowSplits(const FileTable& table, const TableFormat& format);

  /// Returns the row's split; nothing if it is in none that is used.
  std::optional<Split> of(const TableRow& row) const;

 private:
  std::optional<Split> in_column(const TableRow& row, size_t column) const;
  std::optional<Split> in_files(const TableRow& row) const;

  const FileTable& table_;
  const TableFormat& format_;
  std::optional<size_t> column_;
  ListedSplits listed_;
  /// The listed splits by file name alone; nothing for a name that is in two splits.
  std::unordered_map<std::string, std::optional<Split>> by_name_;
};

}  // namespace trainer
