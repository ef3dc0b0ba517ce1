#pragma once

#include <set>

#include "dataset/detect/split_folders.h"
#include "dataset/detect/tables.h"
#include "trainer/config/choices.h"

namespace trainer {

/// Whether the table holds tags, or its file name or heading suggests labels.
bool suggests_labels(const FoundTable& table);
/// Whether the file's name suggests that it assigns files to splits.
bool suggests_split_names(std::string_view path);

/// Tells which of a download's tables is meant for which split.
class TableChoice {
 public:
  /// `tree` and `folders` must outlive this.
  TableChoice(const DataTree& tree, const SplitFolders& folders) : tree_(tree), folders_(folders) {}

  /// Picks the split's best table, or null. `classes` and `training_table` are as found so far.
  const FoundTable* best(const std::vector<FoundTable>& tables, Split split,
                         const std::set<std::string>& classes,
                         const std::string& training_table) const;
  bool has_files_in(const FoundTable& table, Split split) const;
  /// Whether the table's labels are classes that group the files as their paths do.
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
