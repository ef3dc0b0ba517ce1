#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

namespace trainer {

/// Allocation from large mappings that are kept, so that a block freed in one step is
/// reused in the next without page faults. Freed neighbours merge. Thread-safe.
class Arena {
 public:
  static constexpr size_t kAlignment = 256;

  explicit Arena(size_t segment_bytes) : segment_bytes_(segment_bytes) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  /// Returns null if the system has no more memory.
  void* allocate(size_t bytes);
  /// Frees a block; returns false if `pointer` did not come from this arena.
  bool release(void* pointer);
  size_t mapped_bytes() const;

 private:
  struct Block {
    size_t bytes;
    bool free;
    size_t segment;
  };
  using Blocks = std::map<char*, Block>;

  using FreeBlocks = std::set<std::pair<size_t, char*>>;
  FreeBlocks::iterator find_fit(size_t bytes);
  bool add_segment(size_t bytes);
  void absorb_next_if_free(Blocks::iterator block);

  size_t segment_bytes_;
  mutable std::mutex mutex_;
  std::vector<std::pair<char*, size_t>> segments_;
  Blocks blocks_;
  FreeBlocks free_by_size_;
};

}  // namespace trainer
