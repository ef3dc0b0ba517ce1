#pragma once

#include "dataset/detect/passed_over.h"
#include "dataset/detect/table_survey.h"
#include "dataset/detect/tree.h"
#include "dataset/sources/file_index.h"

namespace trainer {

/// A table whose rows name files of the tree.
struct FoundTable {
  std::string path;
  TableReading reading;
  /// The split that the table's name or folder names, if any.
  std::optional<Split> split{};
  /// The heading of the label column; empty unless there is exactly one.
  std::string label_heading{};
  bool has_labels = false;
  bool has_header = false;
  int64_t rows = 0;

  // These come from a sample of rows, spread over the table.
  std::vector<std::pair<int32_t, std::string>> files_and_labels{};
  size_t distinct_labels = 0;
  bool has_missing_files = false;
  /// Two files that both match one row, if any row is ambiguous.
  std::vector<int32_t> tie{};
};

/// What the user has said of the tables.
struct GivenReading {
  TableFormat format;
  /// Set if the task was given.
  std::optional<LabelKind> kind;
};

/// Infers how to read a table, keeping what is `given`. Throws InputError.
FoundTable examine_table(const DataTree& tree, const FileIndex& index, const std::string& path,
                         const GivenReading& given);

/// The tables that name files of the tree. The others are added to `passed_over`.
std::vector<FoundTable> find_tables(const DataTree& tree, const FileIndex& index,
                                    const GivenReading& given,
                                    std::vector<PassedOver>& passed_over);

}  // namespace trainer
