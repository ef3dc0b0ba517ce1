#pragma once

#include "dataset/detect/tree.h"
#include "dataset/sources/file_index.h"
#include "dataset/sources/table_columns.h"

namespace trainer {

/// A table's column names files, but none of those that are there.
class OtherFilesError : public NoLabelsError {
 public:
  using NoLabelsError::NoLabelsError;
};

/// Enough of a table's rows to find its paths in, before anything is known of it.
std::vector<Cells> first_rows(std::string_view text, const fs::path& origin, Media media,
                              const FileIndex& index);

/// The column whose cells name files of the tree. Throws NoLabelsError, or OtherFilesError.
size_t column_of_paths(std::vector<Cells>& rows, const fs::path& origin, const DataTree& tree,
                       const FileIndex& index);

}  // namespace trainer
