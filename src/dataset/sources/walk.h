#pragma once

#include <functional>

#include "dataset/sources/image_folder.h"

// The files below a folder.
namespace trainer {

// The parts of "a/b/c.JPG" are "a/b", "c.JPG", "c" and ".jpg".
std::string_view folder_of(std::string_view path);
std::string_view file_name_of(std::string_view path);
std::string_view stem_of(std::string_view path);
std::string extension_of(std::string_view path);

/// Whether `path` is `folder`, or lies in it. Everything lies in "".
bool is_within(std::string_view path, std::string_view folder);
/// Drops one folder from a path: "cat/train/1.jpg" at depth 1 gives "cat/1.jpg".
std::string without_folder_at(std::string_view path, int64_t depth);
/// The deepest folder that holds all of `paths`.
std::string_view common_folder(const std::vector<std::string>& paths);

/// data_loader.ignore. As in .gitignore, a pattern with a slash starts at the root, and any other
/// is for a name at any depth.
struct Ignored {
  fs::path root{};
  std::vector<std::string> patterns{};

  /// Whether a pattern is for this very file or folder.
  bool names(const fs::path& path) const;
  /// Whether a pattern matches this path, or a folder between it and the root.
  bool covers(const fs::path& path) const;
};

/// The options of walk_files(). The callbacks get paths relative to the folder that is walked.
struct Walk {
  std::function<void(std::string)> visit;
  /// Decides whether to descend into a folder. If unset, every folder is entered.
  std::function<bool(const std::string&)> enters{};
  /// If false, files come in byte order, which is far quicker.
  bool natural_order = false;
  /// Whether tar, zip and Parquet files count as folders.
  bool enters_archives = false;
};

/// Visits the files below `folder`. Follows links, and skips hidden files and experiment folders.
void walk_files(const fs::path& folder, const Walk& walk);

}  // namespace trainer
