#pragma once

#include "dataset/detect/tree.h"

namespace trainer {

/// Patterns for the folders that only repeat other folders, as in a download that holds a copy of
/// itself. A split that repeats another is no such copy.
std::vector<std::string> find_inner_copy(const DataTree& tree);

}  // namespace trainer
