#pragma once

#include <fmt/std.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace trainer {

namespace fs = std::filesystem;

class Descriptor {
 public:
  explicit Descriptor(int value = -1) : value_(value) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return value_; }

 private:
  int value_;
};

/// The whole file. Throws InputError if it is unreadable or longer than `max_bytes`, and Error if
/// the disk keeps failing.
std::string read_file(const fs::path& path, size_t max_bytes);

/// `size` bytes from `offset` on. Throws InputError if the file does not have them.
std::string read_part(const fs::path& path, int64_t offset, size_t size);

/// The CRC-32 of `bytes`, going on from that of the bytes `before` them.
uint32_t checksum(std::string_view bytes, uint32_t before = 0);

/// A read-only file whose pages are loaded when touched.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  std::string_view bytes() const { return {static_cast<const char*>(data_.get()), size_}; }

 private:
  std::shared_ptr<void> data_;
  size_t size_ = 0;
};

/// Replaces a file so that a crash at any moment leaves either the old content or the new. A second
/// writer of the same file waits for the first.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// A failure is kept for commit() to report, so this is safe to call from library callbacks.
  void write(std::string_view bytes) noexcept;
  /// Replaces the first bytes, such as a header whose counts were not known.
  void rewrite_start(std::string_view bytes) noexcept;
  void commit();
  /// Publishes a set of files. Nothing is replaced unless all are written, and this file is absent
  /// while the `others` change, so that no crash leaves it beside those of another set.
  void commit_with(std::initializer_list<AtomicFile*> others);

 private:
  void flush();
  void publish();

  fs::path path_;
  fs::path temporary_;
  Descriptor file_;
  int error_ = 0;
  bool is_published_ = false;
};

void write_atomically(const fs::path& path, std::string_view bytes);

/// Atomically gives `target` the content of `source`: as a hard link, or else as a copy.
void link_or_copy(const fs::path& source, const fs::path& target);

/// Takes an exclusive lock on `folder`, which lasts until the descriptor closes or the process
/// dies. Throws InputError if another process has it.
Descriptor lock_folder(const fs::path& folder);

}  // namespace trainer
