#pragma once

#include <unordered_set>

#include "dataset/sample_list.h"

namespace trainer {

/// The samples that data_loader.exclude names.
class Exclusion {
 public:
  /// Relative paths start at `root`, or at a split's own folder. Throws InputError.
  Exclusion(const fs::path& file, fs::path root);

  /// Removes the excluded samples, and logs how many there were.
  void apply(SampleList& samples) const;
  /// Warns of excluded paths that name no file below `root` or below any of these split folders.
  void warn_of_missing_paths(const std::vector<fs::path>& splits) const;

 private:
  fs::path file_;
  fs::path root_;
  /// A hash of each path.
  std::vector<size_t> keys_;
  std::vector<std::string> first_paths_;
};

}  // namespace trainer
