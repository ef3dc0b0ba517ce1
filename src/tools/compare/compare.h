#pragma once

#include <string>
#include <vector>

#include "core/files.h"

namespace trainer {

/// A table of the runs in these folders, side by side: the keys that differ, and their scores. The
/// folds of one experiment also get their mean and spread. Unless `data` is empty, they are also
/// scored on its samples. Unless `page` is empty, writes the same there, with the runs' curves.
/// Throws InputError.
std::string compare_runs(const std::vector<std::string>& folders, const fs::path& data,
                         const fs::path& page);

}  // namespace trainer
