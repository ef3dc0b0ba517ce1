#pragma once

#include <array>

#include "dataset/detect/tree.h"

namespace trainer {

/// Where one split's files lie.
struct SplitFolder {
  /// The value for the split's key: a folder, a pattern of folders, or empty for the root.
  std::string key;
  /// The folders that `key` stands for.
  std::vector<std::string> folders;
  /// The files' paths as their classes are read from them: without the split's own folders.
  std::vector<std::string> paths{};

  bool holds(std::string_view file) const;
};

using SplitFolders = std::array<std::optional<SplitFolder>, 3>;

/// The folders that are named as splits, at any depth. Where none is for training, that split has
/// all the other files. A folder that is `given` for a split is that split.
SplitFolders find_split_folders(const std::vector<std::string>& files,
                                const std::array<std::string, 3>& given = {});

inline const SplitFolder& training_folder(const SplitFolders& folders) {
  return *folders[0];  // NOLINT(bugprone-unchecked-optional-access): there always is one
}

}  // namespace trainer
