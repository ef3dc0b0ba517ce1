#include "device/arena.h"

#include <sys/mman.h>

#include <algorithm>

namespace trainer {

Arena::~Arena() {
  for (const auto& [start, bytes] : segments_) munmap(start, bytes);
}

void* Arena::allocate(size_t bytes) {
  bytes = std::max<size_t>(1, (bytes + kAlignment - 1) / kAlignment) * kAlignment;
  const std::scoped_lock lock(mutex_);
  auto fit = find_fit(bytes);
  if (fit == free_by_size_.end()) {
    if (!add_segment(std::max(bytes, segment_bytes_))) return nullptr;
    fit = find_fit(bytes);
  }
  const auto [available, start] = *fit;
  free_by_size_.erase(fit);
  Block& block = blocks_.at(start);
  block = {bytes, false, block.segment};
  if (available > bytes) {
    blocks_.emplace(start + bytes, Block{available - bytes, true, block.segment});
    free_by_size_.emplace(available - bytes, start + bytes);
  }
  return start;
}

bool Arena::release(void* pointer) {
  const std::scoped_lock lock(mutex_);
  const auto block = blocks_.find(static_cast<char*>(pointer));
  if (block == blocks_.end()) return false;
  block->second.free = true;
  free_by_size_.emplace(block->second.bytes, block->first);
  absorb_next_if_free(block);
  if (block != blocks_.begin()) absorb_next_if_free(std::prev(block));
  return true;
}

size_t Arena::mapped_bytes() const {
  const std::scoped_lock lock(mutex_);
  size_t total = 0;
  for (const auto& segment : segments_) total += segment.second;
  return total;
}

// The best fit in the oldest segment that has one. Each step then lays its tensors out alike, and
// the end of the newest segment is never touched.
Arena::FreeBlocks::iterator Arena::find_fit(size_t bytes) {
  return std::ranges::min_element(
      free_by_size_.lower_bound({bytes, nullptr}), free_by_size_.end(), {},
      [&](const auto& free) { return blocks_.at(free.second).segment; });
}

bool Arena::add_segment(size_t bytes) {
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return false;
  madvise(mapping, bytes, MADV_HUGEPAGE);  // only a wish; it saves TLB misses where granted
  char* start = static_cast<char*>(mapping);
  segments_.emplace_back(start, bytes);
  blocks_.emplace(start, Block{bytes, true, segments_.size()});
  free_by_size_.emplace(bytes, start);
  return true;
}

void Arena::absorb_next_if_free(Blocks::iterator block) {
  const auto next = std::next(block);
  if (next == blocks_.end() || !block->second.free || !next->second.free ||
      next->second.segment != block->second.segment) {
    return;
  }
  free_by_size_.erase({block->second.bytes, block->first});
  free_by_size_.erase({next->second.bytes, next->first});
  block->second.bytes += next->second.bytes;
  free_by_size_.emplace(block->second.bytes, block->first);
  blocks_.erase(next);
}

}  // namespace trainer
