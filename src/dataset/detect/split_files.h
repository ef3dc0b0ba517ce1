#pragma once

#include "dataset/detect/table_choice.h"

namespace trainer {

/// The files that divide a table which has all the labels but no splits: a list for each split, or
/// a table of splits. Empty if there are none.
std::vector<std::string> find_split_files(const DataTree& tree, const TableChoice& choice,
                                          const std::vector<FoundTable>& tables,
                                          const FoundTable& table);

}  // namespace trainer
