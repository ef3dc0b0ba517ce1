#pragma once

#include <functional>

#include "core/table.h"
#include "dataset/sources/label_table.h"

namespace trainer {

using Cells = std::vector<std::string>;

/// The first of `headings` that the header has, whatever its case, spaces and underscores.
std::optional<size_t> column_headed(const Cells& header, const Cells& headings);
/// The column with a usual name for labels.
std::optional<size_t> label_column_in(const Cells& header);

/// The column with a usual name for groups, such as patient_id or seq_id.
std::optional<size_t> group_column_in(const Cells& header);

bool is_path_heading(const std::string& cell);
Cells split_at_first_space(const std::string& line);
/// A line without separators, as a path and what follows it. The path ends with the medium's
/// extension or, unless it must have one, at the first space.
Cells split_at_space(const std::string& line, Media media, bool has_extension);

/// "column_2" for the index 1, which is how keys name a column without a heading.
std::string column_by_place(size_t column);

/// A table's header and paths, and its rows from the first sample on.
class FileTable {
 public:
  /// Passes over a title and a header. Throws InputError.
  FileTable(std::string_view text, fs::path origin, const TableFormat& format);

  /// Returns the next row, padded to the table's width. Throws InputError.
  std::optional<TableRow> next();
  /// Finds the column with this heading. Throws an InputError that names the config `key`.
  size_t column_named(const std::string& heading, std::string_view key) const;
  /// The label columns, in the order of `classes` if those are headings. Throws InputError.
  std::vector<size_t> label_columns(const TableFormat& format, const ClassNames& classes) const;
  /// All columns but those of the paths, groups and splits, and pandas' index.
  std::vector<size_t> other_columns(const TableFormat& format) const;

  const fs::path& origin() const { return origin_; }
  /// The header row; empty if the table has none.
  const Cells& header() const { return header_; }
  /// The lines above the header, or above the first row.
  const Cells& titles() const { return titles_; }
  size_t width() const { return width_; }
  size_t path_column() const { return path_column_; }
  char separator() const { return reader_.separator(); }

 private:
  std::optional<TableRow> next_record();
  std::optional<size_t> path_column_in(const TableRow& row, const std::string& heading) const;
  std::optional<size_t> find_column(const std::string& heading) const;
  std::vector<size_t> columns_matching(const Cells& patterns) const;

  TableReader reader_;
  fs::path origin_;
  bool has_records_;
  Media media_;
  /// Set if the key names the paths' column by its place, which tells where to cut a line.
  std::optional<size_t> path_place_;
  Cells titles_;
  Cells header_;
  size_t width_ = 0;
  size_t path_column_ = 0;
  int first_line_ = 0;
};

}  // namespace trainer
