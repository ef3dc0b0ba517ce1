#pragma once

#include <vector>

#include "core/files.h"

// File system queries that never mistake a failing disk for an absent file. They follow links,
// retry after a fault, and then throw MachineError. They see into archives too.
namespace trainer {

bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);

/// Whether a file or folder of this name is an editor's or an operating system's litter.
bool is_hidden(std::string_view name);

/// Whether we have the permission to look into this folder.
bool may_list(const fs::path& folder);

/// Resolves all links in `path`. Throws InputError if it does not exist.
fs::path real_path(const fs::path& path);

/// The file's size in bytes; 0 if `path` is not a regular file.
int64_t size_of_file(const fs::path& path);

/// A number that changes when the file does, or when another takes its name. A file in an archive
/// takes the archive's.
uint64_t identity_of(const fs::path& path);

struct FolderEntry {
  std::string name;
  /// A broken link has the type not_found.
  fs::file_type type;
};

/// Lists a folder in no particular order. Throws InputError if it is missing or forbidden.
std::vector<FolderEntry> list_folder(const fs::path& folder);

}  // namespace trainer
