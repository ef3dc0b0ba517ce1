#include "dataset/detect/split_files.h"

#include <algorithm>

#include "dataset/names.h"

namespace trainer {
namespace {

// Whether the split files give some of the table's rows to training, and some to another split.
bool divide_rows(const DataTree& tree, const std::vector<std::string>& files,
                 const FoundTable& table) {
  TableFormat format = table.reading.format;
  for (const std::string& file : files) format.split_files.push_back(tree.root / file);
  const fs::path path = tree.root / table.path;
  try {
    const auto [train, val, test] = splits_in_table(read_table_text(path), path, format);
    return train && (val || test);
  } catch (const InputError&) {
    return false;  // they are about something else
  }
}

std::vector<std::string> lists_of_splits(const TableChoice& choice,
                                         std::vector<FoundTable> tables) {
  std::erase_if(tables, [](const FoundTable& table) {
    return table.has_labels || !split_named_by(stem_of(table.path));
  });
  std::vector<std::string> lists;
  for (const Split split : {Split::kTrain, Split::kVal, Split::kTest}) {
    if (const FoundTable* list = choice.best(tables, split, {}, lists.empty() ? "" : lists[0]))
      lists.push_back(list->path);
  }
  return lists;
}

}  // namespace

std::vector<std::string> find_split_files(const DataTree& tree, const TableChoice& choice,
                                          const std::vector<FoundTable>& tables,
                                          const FoundTable& table) {
  if (table.split || !table.reading.format.split_column.empty()) return {};
  std::vector<std::string> lists = lists_of_splits(choice, tables);
  if (lists.size() > 1 && divide_rows(tree, lists, table)) return lists;
  for (const std::string& path : tree.tables) {
    if (path != table.path && suggests_split_names(path) && divide_rows(tree, {path}, table))
      return {path};
  }
  return {};
}

}  // namespace trainer
