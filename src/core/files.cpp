#include "core/files.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <thread>
#include <utility>

#include "core/archives/archive.h"
#include "core/error.h"
#include "core/faults.h"

namespace trainer {
namespace {

std::string describe(int error) { return std::generic_category().message(error); }

[[noreturn]] void throw_write_error(const fs::path& path, int error) {
  throw Error("cannot write {}: {}. The files saved earlier are whole", path, describe(error));
}

struct OpenFile {
  Descriptor descriptor;
  size_t size;
};

OpenFile open_for_reading(const fs::path& path) {
  // O_NONBLOCK keeps a named pipe from hanging us; it means nothing to a regular file.
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) throw_read_error(path, errno);
  if (!S_ISREG(status.st_mode)) throw InputError("cannot read {}: it is not a file", path);
  return {std::move(file), static_cast<size_t>(status.st_size)};
}

std::string read_up_to(const Descriptor& file, const fs::path& path, int64_t offset, size_t size) {
  std::string bytes(size, '\0');
  int64_t done = 0;
  while (done < std::ssize(bytes)) {
    const ssize_t count = pread(file.get(), bytes.data() + done, size - done, offset + done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_read_error(path, errno);
    if (count > 0) done += count;
  }
  bytes.resize(done);
  return bytes;
}

const PackedFile& packed_file(const PathInArchive& inside, const fs::path& path) {
  const PackedFile* file = inside.archive->find(inside.inner);
  if (file == nullptr) throw_read_error(path, ENOENT);
  return *file;
}

void check_size(const fs::path& path, size_t size, size_t max_bytes) {
  if (size > max_bytes)
    throw InputError("{} has {} bytes; the limit for such a file is {}", path, size, max_bytes);
}

fs::path temporary_for(const fs::path& path) {
  return path.parent_path() / ("." + path.filename().string() + ".tmp");
}

// Opens an empty file under a lock, which makes other writers wait. errno says why it failed.
Descriptor open_temporary(const fs::path& path) {
  for (int attempt = 0; attempt < 1000; ++attempt) {
    Descriptor file(
        open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666));
    if (const int error = errno; file.get() < 0) {
      if (is_input_fault(error) && unlink(path.c_str()) == 0) continue;
      errno = error;
      break;
    }
    if (flock(file.get(), LOCK_EX) != 0 && errno == EINTR) continue;
    struct stat held{};
    struct stat named{};
    // The writer before may have published or removed this one meanwhile.
    if (fstat(file.get(), &held) != 0 || stat(path.c_str(), &named) != 0 ||
        held.st_ino != named.st_ino)
      continue;
    if (held.st_size == 0 && held.st_nlink == 1) return file;
    unlink(path.c_str());  // a leftover may be a hard link, and writing to it would damage its twin
  }
  return Descriptor();
}

// Makes a rename survive a power cut. Some file systems refuse, and can do no better.
void sync_parent(const fs::path& path) {
  const Descriptor folder(open(fs::absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  fsync(folder.get());
}

}  // namespace

Descriptor::Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(value_, other.value_);
  return *this;
}

Descriptor::~Descriptor() {
  if (value_ >= 0) close(value_);
}

std::string read_file(const fs::path& path, size_t max_bytes) {
  if (const std::optional<PathInArchive> inside = look_into_archive(path)) {
    const PackedFile& file = packed_file(*inside, path);
    check_size(path, file.size, max_bytes);
    return inside->archive->read(file, 0, file.size);
  }
  std::string bytes;
  retry_faults([&] {
    const auto [file, size] = open_for_reading(path);
    check_size(path, size, max_bytes);
    bytes = read_up_to(file, path, 0, size);
  });
  return bytes;
}

std::string read_part(const fs::path& path, int64_t offset, size_t size) {
  std::string bytes;
  if (const std::optional<PathInArchive> inside = look_into_archive(path)) {
    bytes = inside->archive->read(packed_file(*inside, path), offset, static_cast<int64_t>(size));
  } else {
    retry_faults(
        [&] { bytes = read_up_to(open_for_reading(path).descriptor, path, offset, size); });
  }
  if (bytes.size() < size) throw InputError("{} is cut short", path);
  return bytes;
}

uint32_t checksum(std::string_view bytes, uint32_t before) {
  return bytes.empty()
             ? before
             : crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

MappedFile::MappedFile(const fs::path& path) {
  const OpenFile file = open_for_reading(path);
  size_ = file.size;
  if (size_ == 0) return;
  void* data = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.descriptor.get(), 0);
  if (data == MAP_FAILED) throw_read_error(path, errno);
  data_.reset(data, [size = size_](void* start) { munmap(start, size); });
}

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)),
      temporary_(temporary_for(path_)),
      file_(open_temporary(temporary_)),
      error_(file_.get() < 0 ? errno : 0) {}

AtomicFile::~AtomicFile() {
  if (file_.get() >= 0 && !is_published_) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) noexcept {
  while (error_ == 0 && !bytes.empty()) {
    const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) error_ = errno;
    if (count > 0) bytes.remove_prefix(count);
  }
}

void AtomicFile::rewrite_start(std::string_view bytes) noexcept {
  if (error_ == 0 && lseek(file_.get(), 0, SEEK_SET) != 0) error_ = errno;
  write(bytes);
}

void AtomicFile::commit() {
  flush();
  publish();
}

void AtomicFile::commit_with(std::initializer_list<AtomicFile*> others) {
  flush();
  for (AtomicFile* other : others) other->flush();
  unlink(path_.c_str());
  for (AtomicFile* other : others) other->publish();
  publish();
}

void AtomicFile::flush() {
  if (error_ == 0 && fsync(file_.get()) != 0) error_ = errno;
  if (error_ != 0) throw_write_error(path_, error_);
}

void AtomicFile::publish() {
  if (rename(temporary_.c_str(), path_.c_str()) != 0) throw_write_error(path_, errno);
  is_published_ = true;
  sync_parent(path_);
}

void write_atomically(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void link_or_copy(const fs::path& source, const fs::path& target) {
  const fs::path temporary = temporary_for(target);
  unlink(temporary.c_str());
  if (link(source.c_str(), temporary.c_str()) != 0) {
    write_atomically(target, MappedFile(source).bytes());
    return;
  }
  fs::rename(temporary, target);
  unlink(temporary.c_str());  // renaming onto another link to the same file leaves both
  sync_parent(target);
}

Descriptor lock_folder(const fs::path& folder) {
  Descriptor file(open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (const int error = errno; file.get() < 0) {
    if (is_input_fault(error)) throw InputError("cannot write in {}: {}", folder, describe(error));
    throw MachineError("cannot write in {}: {}", folder, describe(error));
  }
  // A run that was killed a moment ago may still be on its way out.
  for (int attempt = 0; flock(file.get(), LOCK_EX | LOCK_NB) != 0; ++attempt) {
    if (errno != EWOULDBLOCK) {
      spdlog::warn("{} cannot be locked ({}): start only one run in it", folder, describe(errno));
      break;
    }
    if (attempt == 20) {
      throw InputError("another run is using {}; stop it, or use another folder", folder);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return file;
}

}  // namespace trainer
