#pragma once

#include <set>

#include "tools/layout/split_folders.h"
#include "tools/layout/tables.h"
#include "trainer/config/choices.h"

namespace trainer {

/// Whether its name or its heading says that it has labels.
bool speaks_of_labels(const FoundTable& table);
/// Whether its name says that it gives files their splits.
bool speaks_of_splits(std::string_view path);

/// Tells which of a download's tables is meant for which split.
class TableChoice {
 public:
  /// Both must outlive this.
  TableChoice(const DataTree& tree, const SplitFolders& folders) : tree_(tree), folders_(folders) {}

  /// Null if there is none. `classes` and `training_table` are those found so far, if any.
  const FoundTable* best(const std::vector<FoundTable>& tables, Split split,
                         const std::set<std::string>& classes,
                         const std::string& training_table) const;
  bool has_files_in(const FoundTable& table, Split split) const;
  /// Whether its labels are classes that divide the files as their paths do.
  bool agrees_with_paths(const FoundTable& table, ClassFrom from) const;
  /// Whether each file's tags include the class in its path.
  bool adds_to_paths(const FoundTable& table, ClassFrom from) const;

 private:
  std::string class_of_file(int32_t file, ClassFrom from) const;
  bool is_for(const FoundTable& table, Split split) const;

  const DataTree& tree_;
  const SplitFolders& folders_;
};

}  // namespace trainer
