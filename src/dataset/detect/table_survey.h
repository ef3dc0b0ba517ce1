#pragma once

#include "dataset/sources/file_index.h"
#include "dataset/sources/label_table.h"

// Guessing which columns of a table hold the labels, the splits and the groups.
namespace trainer {

struct TableReading {
  TableFormat format;
  /// Why the table is read this way, for the log. Empty for a plain table of classes.
  std::string reason;
  /// If the label column was a guess, the headings of the other candidates.
  std::vector<std::string> other_columns{};
  /// What stands for each split in the split column, where those are not the usual names.
  std::array<std::string, 3> split_values{};
  /// Without a usual column of groups, the headings of those whose cells repeat as groups do.
  std::vector<std::string> repeating_columns{};
};

/// The likeliest way to read a table, given its medium and any columns that are named already.
/// The labels are of the `wanted` kind, if any. `files` tells apart the clips that rows name by one
/// id. Throws InputError.
TableReading survey_table(std::string_view text, const fs::path& origin, TableFormat format,
                          const FileIndex* files = nullptr, std::optional<LabelKind> wanted = {});

}  // namespace trainer
