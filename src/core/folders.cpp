#include "core/folders.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/archives/archive.h"
#include "core/faults.h"
#include "core/fingerprint.h"

namespace trainer {
namespace {

// Returns a zeroed status if the path is missing or forbidden.
struct stat status_of(const fs::path& path) {
  struct stat status{};
  if (const std::optional<PathInArchive> inside = look_into_archive(path)) {
    const PackedFile* file = inside->archive->find(inside->inner);
    if (inside->archive->has_folder(inside->inner)) status.st_mode = S_IFDIR;
    if (file == nullptr) return status;
    status.st_mode = S_IFREG;
    status.st_size = file->size;
    return status;
  }
  retry_faults([&] {
    if (stat(path.c_str(), &status) != 0 && !is_input_fault(errno)) throw_read_error(path, errno);
  });
  return status;
}

fs::file_type type_of(const fs::path& folder, const dirent& entry) {
  const bool is_told = entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN;
  const mode_t mode = is_told ? DTTOIF(entry.d_type) : status_of(folder / entry.d_name).st_mode;
  if (mode == 0) return fs::file_type::not_found;
  return S_ISDIR(mode) ? fs::file_type::directory : fs::file_type::regular;
}

}  // namespace

bool is_file(const fs::path& path) { return S_ISREG(status_of(path).st_mode); }

bool is_folder(const fs::path& path) { return S_ISDIR(status_of(path).st_mode); }

bool is_hidden(std::string_view name) {
  return name.starts_with('.') || name.starts_with("~$") || name == "__MACOSX" || name == "@eaDir";
}

bool may_list(const fs::path& folder) {
  return access(folder.c_str(), R_OK | X_OK) == 0 || errno != EACCES || is_file(folder);
}

fs::path real_path(const fs::path& path) {
  if (look_into_archive(path / "")) return path.lexically_normal();
  fs::path real;
  retry_faults([&] {
    std::error_code error;
    real = fs::canonical(path, error);
    if (error) throw_read_error(path, error.value());
  });
  return real;
}

int64_t size_of_file(const fs::path& path) {
  const struct stat status = status_of(path);
  return S_ISREG(status.st_mode) ? status.st_size : 0;
}

uint64_t identity_of(const fs::path& path) {
  const fs::path whole = fs::absolute(path).lexically_normal();
  struct stat status{};
  for (fs::path part = whole; stat(part.c_str(), &status) != 0 && part.has_relative_path();)
    part = part.parent_path();
  // The time of the last change of status, which unlike that of the content cannot be set back.
  return Fingerprint(whole.native(), status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec)
      .value();
}

std::vector<FolderEntry> list_folder(const fs::path& folder) {
  if (const auto inside = look_into_archive(folder / ""))
    return inside->archive->list(inside->inner);
  std::vector<FolderEntry> entries;
  retry_faults([&] {
    entries.clear();
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
    if (!stream) throw_read_error(folder, errno);
    const auto next = [&] {
      errno = 0;
      return readdir(stream.get());
    };
    while (const dirent* entry = next()) {
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") entries.push_back({entry->d_name, type_of(folder, *entry)});
    }
    if (errno != 0) throw_read_error(folder, errno);
  });
  return entries;
}

}  // namespace trainer
