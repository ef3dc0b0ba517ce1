#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "dataset/sources/image_folder.h"

namespace trainer {

/// Finds the file that a table's cell names, wherever that lies. The cell may lack its folders or
/// extension, have the folders of another machine, or be only the start or number of the name.
class FileIndex {
 public:
  /// What tells files of one name apart.
  struct Hints {
    /// The table's own folder.
    std::string_view near{};
    std::optional<Split> split{};
    /// The whole row, whose other cells may be in the path.
    std::span<const std::string> cells{};
  };

  struct Match {
    /// The likeliest files, at most two. Two are a tie.
    std::vector<int32_t> files{};
    /// Whether the path ends with the whole cell, but for its extension.
    bool is_whole = false;
  };

  /// `paths` must outlive this.
  FileIndex(const std::vector<std::string>& paths, Media media);
  FileIndex(const FileIndex&) = delete;
  FileIndex& operator=(const FileIndex&) = delete;

  const std::string& path(int32_t file) const { return paths_[file]; }
  /// Keeps the files that this cell names in whole from being a loose match for any other.
  void reserve(std::string_view cell);
  Match find(std::string_view cell, const Hints& hints) const;

 private:
  using Files = std::span<const int32_t>;

  std::string_view bare_path(int32_t file) const;
  std::string_view bare_cell(std::string_view cell) const;
  Files ending_with(std::string_view tail) const;
  Files narrowed(std::string_view tail, const Hints& hints) const;
  std::vector<int32_t> loosely_named(std::string_view name) const;
  std::vector<int32_t> likeliest(Files files, std::string_view cell, const Hints& hints) const;

  const std::vector<std::string>& paths_;
  Media media_;
  /// The files, sorted by their reversed paths without the extensions.
  std::vector<int32_t> by_tail_;
  /// The range of `by_tail_` for each stem, since a binary search per row misses the CPU cache.
  std::unordered_map<std::string_view, Files> by_stem_;
  std::unordered_set<std::string_view> folder_names_;
  std::vector<bool> reserved_;
  // Few tables need these, so they are sorted on first use.
  mutable std::vector<int32_t> by_name_;
  mutable std::vector<int32_t> by_number_;
  mutable std::unordered_map<std::string, std::vector<int32_t>> by_upload_;
};

}  // namespace trainer
