#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "core/files.h"
#include "media/decode.h"

namespace trainer {

inline constexpr uint32_t kCacheFormat = 1;

struct CacheOptions {
  /// The backing file. If empty, the cache is in memory that only this process sees.
  fs::path file{};
  /// The last process to use the file removes it.
  bool temporary = false;
  int64_t budget = 0;
  /// Says what the indices stand for. A file with other contents, or of another format, is
  /// replaced.
  std::string contents{};
};

/// This user's folder of files that live in memory.
fs::path shared_memory_folder();

/// Decoded pictures in a mapped file, which threads and processes fill and read without locks.
/// Nothing current is evicted: under shuffling, any fixed part is hit as often as any other.
class ImageCache {
 public:
  ImageCache(CacheOptions options, int64_t count);
  ImageCache(const ImageCache&) = delete;
  ImageCache& operator=(const ImageCache&) = delete;
  ~ImageCache();

  /// Returns the chosen part of a picture, if it is cached intact and with this stamp.
  std::optional<Image> find(int64_t index, uint64_t stamp, const ChooseArea& choose);
  /// Stores a picture, unless there is no room.
  void add(int64_t index, uint64_t stamp, const Image& image);
  bool full() const { return full_; }
  /// Whether the picture has a record, be it out of date, that add() may be able to reuse.
  bool has_record(int64_t index);

 private:
  std::atomic_ref<int64_t> word(int64_t index) const;
  void give_up(std::string_view reason);
  std::optional<Image> copy_part(int64_t index, uint64_t stamp, const ChooseArea& choose);
  std::optional<int64_t> place_for(int64_t index, Size size);
  bool is_whole();

  CacheOptions options_;
  int64_t table_bytes_;
  int64_t capacity_;
  Descriptor file_;
  char* mapping_;
  std::vector<std::atomic<bool>> verified_;
  std::atomic<bool> full_ = false;
  /// Set once the file was truncated or its disk failed; nothing in it is trusted after that.
  std::atomic<bool> lost_ = false;
  std::atomic<int64_t> known_size_ = 0;
};

}  // namespace trainer
