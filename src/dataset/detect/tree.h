#pragma once

#include <optional>

#include "dataset/sources/walk.h"

namespace trainer {

/// What a download holds. Paths are relative to the root.
struct DataTree {
  fs::path root;
  Media media;
  /// The image or video files, as `media` says.
  std::vector<std::string> files{};
  /// The files that may be tables, the shallowest first.
  std::vector<std::string> tables{};
  /// Tar and zip files.
  std::vector<std::string> archives{};
  std::vector<std::string> others{};
};

/// Lists the data folder. An unset `media` is inferred from the files. Throws InputError.
DataTree read_tree(const Ignored& ignored, std::optional<Media> media, bool enters_archives);

/// Indices of up to `most` of `count` things, from the first to the last.
std::vector<size_t> spread_over(size_t count, size_t most);

/// A shell pattern that matches only this text.
std::string literal_pattern(std::string_view text);

}  // namespace trainer
