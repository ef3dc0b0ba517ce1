#pragma once

#include <array>

#include "tools/layout/tree.h"

namespace trainer {

/// Where one split's files lie.
struct SplitFolder {
  /// As the split's key takes it: a folder, a pattern of them, or nothing for the root.
  std::string key;
  /// The folders that it stands for.
  std::vector<std::string> folders;
  /// The files' paths as their classes are read from them: without the split's own folders.
  std::vector<std::string> paths{};

  bool holds(std::string_view file) const;
};

using SplitFolders = std::array<std::optional<SplitFolder>, 3>;

/// The folders that are named as splits, at any depth. Where none is for training, that split has
/// all the other files.
SplitFolders find_split_folders(const std::vector<std::string>& files);

inline const SplitFolder& training_folder(const SplitFolders& folders) {
  return *folders[0];  // NOLINT(bugprone-unchecked-optional-access): there always is one
}

}  // namespace trainer
