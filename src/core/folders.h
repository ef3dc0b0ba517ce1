#pragma once

#include <vector>

#include "trainer/core/files.h"

// Looks at the file system that never take a failing disk for an absent file. They follow links,
// try again after a fault, and then throw MachineError.
namespace trainer {

bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);

/// Whether we have the permission to look into this folder.
bool may_list(const fs::path& folder);

/// Without links. Throws InputError if it is not there.
fs::path real_path(const fs::path& path);

/// 0 unless it is a file.
int64_t size_of_file(const fs::path& path);

struct FolderEntry {
  std::string name;
  /// not_found for a broken link.
  fs::file_type type;
};

/// In no order. Throws InputError if there is no such folder, or no permission.
std::vector<FolderEntry> list_folder(const fs::path& folder);

}  // namespace trainer
