#pragma once

#include <optional>

#include "core/archives/packed_file.h"
#include "core/folders.h"

// Tar, zip and Parquet files are read in place, as if they were folders: read_file() and the
// queries of folders.h take a path such as data.zip/cat/1.jpg.

namespace trainer {

/// Whether the name ends in .tar or .zip.
bool is_archive_name(std::string_view name);
bool is_parquet_name(std::string_view name);
bool is_compressed_tar(const fs::path& file);

/// Whether it is a folder, or a tar or zip file.
bool holds_files(const fs::path& path);

class Archive {
 public:
  /// Lists the file once for as long as it stays the same. Throws InputError, or MachineError.
  static std::shared_ptr<const Archive> open(const fs::path& file);

  Archive(fs::path file, std::vector<PackedFile> files);

  /// In the archive's order. Of two files with one name the later counts, as when unpacking, and
  /// the path of the earlier is empty. But an earlier WebDataset sample moves to a hidden folder.
  const std::vector<PackedFile>& files() const { return files_; }
  const PackedFile* find(std::string_view path) const;
  bool has_folder(const std::string& folder) const;
  std::vector<FolderEntry> list(const std::string& folder) const;

  /// At most `size` bytes from `offset` on. Throws InputError, or MachineError.
  std::string read(const PackedFile& packed, int64_t offset, int64_t size) const;

 private:
  std::vector<const PackedFile*>::const_iterator first_from(std::string_view path) const;

  fs::path file_;
  std::vector<PackedFile> files_;
  std::vector<const PackedFile*> by_path_;
};

struct PathInArchive {
  std::shared_ptr<const Archive> archive;
  /// Empty for the archive's top, as in "data.zip/".
  std::string inner;
};

/// Nothing unless the path leads through an archive, or a workbook.
std::optional<PathInArchive> look_into_archive(const fs::path& path);

}  // namespace trainer
