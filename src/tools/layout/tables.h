#pragma once

#include "data/file_index.h"
#include "data/table_survey.h"
#include "tools/layout/tree.h"

namespace trainer {

/// A table whose rows name files of the tree.
struct FoundTable {
  std::string path;
  TableReading reading;
  /// As its name or its folder says.
  std::optional<Split> split{};
  /// Of the column with the labels. Empty if it has none, or several.
  std::string label_heading{};
  bool has_labels = false;
  bool has_header = false;
  int64_t rows = 0;

  // Of some rows from all over it.
  std::vector<std::pair<int32_t, std::string>> files_and_labels{};
  size_t distinct_labels = 0;
  bool has_missing_files = false;
  /// Two files that one row fits.
  std::vector<int32_t> tie{};
};

/// `given` has the keys that the user gave. Throws InputError if the file is no such table.
FoundTable examine_table(const DataTree& tree, const FileIndex& index, const std::string& path,
                         const TableFormat& given);

std::vector<FoundTable> find_tables(const DataTree& tree, const FileIndex& index,
                                    const TableFormat& given);

}  // namespace trainer
