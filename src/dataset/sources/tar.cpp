#include "dataset/sources/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/faults.h"
#include "core/folders.h"
#include "core/text.h"
#include "dataset/sources/image_folder.h"

namespace trainer {
namespace {

// A stretch of a file, as libarchive's source.
struct TarBytes {
  const fs::path& file;
  int descriptor;
  int64_t position;
  int64_t end;
  std::array<char, 2048> block{};
  /// Holds a read's exception, which cannot pass through libarchive.
  std::exception_ptr failure{};

  static la_ssize_t read(archive*, void* self, const void** bytes) {
    auto& source = *static_cast<TarBytes*>(self);
    *bytes = source.block.data();
    ssize_t count = -1;
    try {
      retry_faults([&] {
        count = pread(source.descriptor, source.block.data(),
                      std::min<size_t>(source.block.size(), source.end - source.position),
                      source.position);
        if (count < 0) throw_read_error(source.file, errno);
      });
      source.position += count;
    } catch (...) {
      source.failure = std::current_exception();
    }
    return count;
  }

  static la_int64_t skip(archive*, void* self, la_int64_t wanted) {
    auto& source = *static_cast<TarBytes*>(self);
    const int64_t skipped = std::min<int64_t>(wanted, source.end - source.position);
    source.position += skipped;
    return skipped;
  }
};

void list_stretch(TarBytes source, const std::string& prefix,
                  const std::function<void(TarEntry)>& visit) {
  const int64_t start = source.position;
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  if (!reader) throw std::bad_alloc();
  const auto check = [&](int result) {
    if (source.failure) std::rethrow_exception(source.failure);
    if (result >= ARCHIVE_WARN && result != ARCHIVE_RETRY) return result;
    if (archive_errno(reader.get()) == ENOMEM) throw std::bad_alloc();
    const char* reason = archive_error_string(reader.get());
    throw InputError("{} is not a whole, uncompressed tar file: {}",
                     prefix.empty() ? source.file : source.file / prefix,
                     to_valid_utf8(reason != nullptr ? reason : ""));
  };
  check(archive_read_support_format_tar(reader.get()));
  check(
      archive_read_open2(reader.get(), &source, nullptr, TarBytes::read, TarBytes::skip, nullptr));
  for (archive_entry* header = nullptr;
       check(archive_read_next_header(reader.get(), &header)) != ARCHIVE_EOF;) {
    const char* written = archive_entry_pathname(header);
    const fs::path path =
        fs::path(written != nullptr ? written : "").lexically_normal().relative_path();
    if (archive_entry_filetype(header) == AE_IFDIR ||
        std::ranges::any_of(path, [](const fs::path& part) { return is_hidden(part.native()); }))
      continue;
    TarEntry entry{prefix + path.string(), start + archive_filter_bytes(reader.get(), 0),
                   archive_entry_size(header),
                   archive_entry_filetype(header) == AE_IFREG &&
                       archive_entry_hardlink(header) == nullptr &&
                       archive_entry_sparse_count(header) == 0};
    // Reading on reports an archive that ends within this file.
    if (entry.is_stored && entry.size > source.end - entry.offset) continue;
    if (prefix.empty() && entry.is_stored && path.extension() == ".tar") {
      list_stretch({source.file, source.descriptor, entry.offset, entry.offset + entry.size},
                   entry.path + '/', visit);
    } else {
      visit(std::move(entry));
    }
  }
}

}  // namespace

bool is_compressed_tar(const fs::path& file) {
  return file.extension() == ".tgz" ||
         (file.stem().extension() == ".tar" &&
          matches_any(file.extension(), {".gz", ".xz", ".bz2", ".zst"}));
}

void list_tar(const fs::path& file, const std::function<void(TarEntry)>& visit) {
  if (is_compressed_tar(file))
    throw InputError("{} is compressed, so it cannot be read in place; unpack it to a .tar", file);
  Descriptor opened;
  retry_faults([&] {
    const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) throw_read_error(file, errno);
    opened = Descriptor(descriptor);
  });
  list_stretch({file, opened.get(), 0, size_of_file(file)}, "", visit);
}

}  // namespace trainer
