#pragma once

#include <memory>

#include "dataset/sources/file_index.h"
#include "dataset/sources/label_table.h"

namespace trainer {

/// Finds the files that a table's rows name. Most tables' paths start at a usual place; for the
/// rest, all that lies below the first root is searched.
class RowFiles {
 public:
  /// `cells` are the table's paths. Throws InputError if the files are nowhere.
  RowFiles(const fs::path& table, const std::vector<fs::path>& roots, const TableFormat& format,
           const std::vector<std::string>& cells);

  /// The folder that the paths from find() are relative to.
  const fs::path& root() const { return root_; }
  /// Returns the file that a row names, if it exists. Throws InputError if several match.
  std::optional<std::string> find(const std::string& cell, std::span<const std::string> row) const;
  /// What a missing file would be called.
  std::string expected(const std::string& cell) const { return cell + ending_; }

 private:
  bool start_at(const fs::path& folder, std::span<const std::string> cells);
  void search(const fs::path& folder, const std::vector<std::string>& cells);

  const fs::path& table_;
  const TableFormat& format_;
  fs::path root_;
  std::string ending_;
  /// Whether a file at the usual place is surely the one that is meant.
  bool trusts_root_ = false;
  fs::path searched_;
  std::string near_;
  std::vector<std::string> files_;
  std::unique_ptr<FileIndex> index_;
};

}  // namespace trainer
