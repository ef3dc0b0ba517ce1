#pragma once

#include <functional>

#include "core/files.h"

namespace trainer {

struct TarEntry {
  /// In this path, a tar file inside the archive counts as a folder.
  std::string path;
  int64_t offset;
  int64_t size;
  /// False for a link or a sparse file, whose bytes are not at that offset.
  bool is_stored;
};

bool is_compressed_tar(const fs::path& file);

/// Visits the files of an uncompressed archive, and of the archives directly inside it, except for
/// hidden ones. Throws InputError, or MachineError.
void list_tar(const fs::path& file, const std::function<void(TarEntry)>& visit);

}  // namespace trainer
