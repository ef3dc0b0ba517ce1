#pragma once

#include "data/file_index.h"
#include "data/label_table.h"

// What a table's labels look like. Only init acts on that; training merely warns.
namespace trainer {

/// The separator of the tags that these distinct cells seem to hold.
std::optional<std::string> tag_separator(const std::vector<std::string>& cells);

/// Whether these distinct cells, which `samples` samples have, seem to be measurements.
bool look_measured(const std::vector<std::string>& cells, int64_t samples);

/// Whether one of the first files is listed again with another label, as in a row for each tag.
bool repeats_paths(const SampleList& samples);

struct TableReading {
  TableFormat format;
  /// What was noticed, for people. Empty for a plain table of classes.
  std::string reason;
  /// The headings of other columns that may be meant, where the labels' was a guess.
  std::vector<std::string> other_columns{};
  /// What stands for each split in the split column, where those are not the usual names.
  std::array<std::string, 3> split_values{};
};

/// The likeliest way to read a table, given its medium and any columns that are named already.
/// `files` tells apart the clips that rows name by one id. Throws InputError, as the next does.
TableReading survey_table(std::string_view text, const fs::path& origin, TableFormat format,
                          const FileIndex* files = nullptr);

/// The heading of a column that gives the rows to several splits.
std::optional<std::string> heading_of_splits(std::string_view text, const fs::path& origin,
                                             const TableFormat& format);

}  // namespace trainer
