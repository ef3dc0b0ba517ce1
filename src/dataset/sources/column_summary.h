#pragma once

#include <set>

#include "dataset/sources/table_columns.h"

// What a table's cells look like. init acts on that; training only warns.
namespace trainer {

/// The cells of one column of a table.
struct Column {
  std::string heading;
  /// The distinct non-blank cells, up to a limit.
  std::set<std::string> distinct{};
  int64_t filled = 0;
  bool has_blanks = false;

  Cells cells() const { return {distinct.begin(), distinct.end()}; }
  bool is_headed(const Cells& patterns) const;
  bool has_flag(int flag) const;
  bool holds_flags() const;
  /// Whether all cells are numbers, and none that only identify a row.
  bool holds_numbers() const;
  bool holds_classes(int64_t rows) const;
  bool holds_measurements() const;
};

std::vector<Column> summarize_columns(FileTable table);

/// What stands for each split in this column, if it names two or more. A flag does, under a heading
/// such as is_valid.
std::optional<std::array<std::string, 3>> split_values_in(const Column& column);

/// The separator of the tags that these distinct cells seem to hold.
std::optional<std::string> tag_separator(const std::vector<std::string>& cells);

/// Whether these distinct cells, which `samples` samples have, seem to be measurements.
bool look_measured(const std::vector<std::string>& cells, int64_t samples);

inline constexpr size_t kRowsSearchedForRepeats = 100'000;

/// Whether one of the first files is listed again with another label, as in a row for each tag.
bool repeats_paths(const SampleList& samples);

/// The heading of a column that gives the rows to several splits.
std::optional<std::string> heading_of_splits(std::string_view text, const fs::path& origin,
                                             const TableFormat& format);

}  // namespace trainer
