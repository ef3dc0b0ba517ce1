#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>

#include "core/archives/archive.h"
#include "core/faults.h"
#include "core/text.h"

namespace trainer {
namespace {

// A stretch of a file, as libarchive's source.
struct Stretch {
  const fs::path& file;
  int descriptor;
  int64_t start;
  int64_t end;
  int64_t position = start;
  std::array<char, 2048> block{};
  /// Holds a read's exception, which cannot pass through libarchive.
  std::exception_ptr failure{};

  static la_ssize_t read(archive*, void* self, const void** bytes) {
    auto& source = *static_cast<Stretch*>(self);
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
    auto& source = *static_cast<Stretch*>(self);
    const int64_t skipped = std::min<int64_t>(wanted, source.end - source.position);
    source.position += skipped;
    return skipped;
  }

  static la_int64_t seek(archive*, void* self, la_int64_t offset, int from) {
    auto& source = *static_cast<Stretch*>(self);
    const int64_t origin =
        from == SEEK_SET ? source.start : (from == SEEK_END ? source.end : source.position);
    source.position = origin + std::clamp(offset, source.start - origin, source.end - origin);
    return source.position - source.start;
  }
};

// libarchive gives no name that the thread's locale cannot spell.
class Utf8Names {
 public:
  Utf8Names() = default;
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { uselocale(before_); }

 private:
  static inline const auto kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t before_ = uselocale(kUtf8);
};

Packing packing_of(archive* reader, archive_entry* header, bool is_zip) {
  if (archive_entry_filetype(header) != AE_IFREG || archive_entry_hardlink(header) != nullptr ||
      archive_entry_sparse_count(header) > 0 || archive_entry_is_encrypted(header) != 0 ||
      archive_entry_size(header) < 0)
    return Packing::kUnreadable;
  const std::string_view format = archive_format_name(reader);
  if (!is_zip || format.ends_with("(uncompressed)")) return Packing::kNone;
  return format.ends_with("(deflation)") && archive_entry_size(header) <= kMaxUnpackedBytes
             ? Packing::kDeflate
             : Packing::kUnreadable;
}

void list_stretch(Stretch source, bool is_zip, const std::string& prefix,
                  std::vector<PackedFile>& files) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(),
                                                                     archive_read_free);
  archive* reader = owner.get();
  if (reader == nullptr) throw std::bad_alloc();
  const auto check = [&](int result) {
    if (source.failure) std::rethrow_exception(source.failure);
    if (result >= ARCHIVE_WARN && result != ARCHIVE_RETRY) return result;
    const char* reason = archive_error_string(reader);
    if (archive_errno(reader) == ENOMEM && errno == ENOMEM) throw std::bad_alloc();
    throw InputError(
        "{} is not a whole{} file: {}", prefix.empty() ? source.file : source.file / prefix,
        is_zip ? " zip" : ", uncompressed tar", to_valid_utf8(reason != nullptr ? reason : ""));
  };
  errno = 0;
  check(is_zip ? archive_read_support_format_zip_seekable(reader)
               : archive_read_support_format_tar(reader));
  if (is_zip) check(archive_read_set_seek_callback(reader, Stretch::seek));
  check(archive_read_open2(reader, &source, nullptr, Stretch::read, Stretch::skip, nullptr));
  for (archive_entry* header = nullptr;
       check(archive_read_next_header(reader, &header)) != ARCHIVE_EOF;) {
    const char* written = archive_entry_pathname(header);
    const fs::path path =
        fs::path(written != nullptr ? written : "").lexically_normal().relative_path();
    if (archive_entry_filetype(header) == AE_IFDIR || !path.has_filename() ||
        std::ranges::any_of(path, [](const fs::path& part) { return is_hidden(part.native()); }))
      continue;
    PackedFile file{prefix + path.string(), std::max<int64_t>(archive_entry_size(header), 0),
                    source.start + archive_filter_bytes(reader, 0),
                    packing_of(reader, header, is_zip)};
    const int64_t rest = source.end - file.offset;
    if (file.packing == Packing::kDeflate) {
      // libarchive does not tell the packed size, but Deflate never adds more than this.
      file.packed_size = std::clamp<int64_t>(rest, 0, file.size + file.size / 8 + 1024);
      file.unpacked_size = file.size;
    }
    // Reading on reports an archive that ends within this file.
    if (file.packing == Packing::kNone && file.size > rest) continue;
    if (prefix.empty() && file.packing == Packing::kNone && is_archive_name(file.path)) {
      list_stretch({source.file, source.descriptor, file.offset, file.offset + file.size},
                   /*is_zip=*/!file.path.ends_with(".tar"), file.path + '/', files);
    } else {
      files.push_back(std::move(file));
    }
  }
}

std::vector<PackedFile> list_whole(const fs::path& file, bool is_zip) {
  Descriptor opened;
  retry_faults([&] {
    const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) throw_read_error(file, errno);
    opened = Descriptor(descriptor);
  });
  std::vector<PackedFile> files;
  list_stretch({file, opened.get(), 0, size_of_file(file)}, is_zip, "", files);
  return files;
}

}  // namespace

std::vector<PackedFile> list_tar(const fs::path& file) {
  if (is_compressed_tar(file))
    throw InputError("{} is compressed, so it cannot be read in place; unpack it to a .tar", file);
  return list_whole(file, /*is_zip=*/false);
}

std::vector<PackedFile> list_zip(const fs::path& file) {
  const Utf8Names names;
  return list_whole(file, /*is_zip=*/true);
}

}  // namespace trainer
