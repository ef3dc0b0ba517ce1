#pragma once

#include <unordered_set>

#include "trainer/data/sample_list.h"

namespace trainer {

/// The samples that data_loader.exclude names.
class Exclusion {
 public:
  /// Relative paths start at `root`, or at a split's own folder. Throws InputError.
  Exclusion(const fs::path& file, fs::path root);

  /// Takes them out, and logs how many there were.
  void apply(SampleList& samples) const;
  /// Of the paths that name no file from `root` or from the folder of one of these splits.
  void warn_of_strangers(const std::vector<fs::path>& splits) const;

 private:
  fs::path file_;
  fs::path root_;
  std::vector<std::string> written_;
};

}  // namespace trainer
