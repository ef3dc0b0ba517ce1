#include "device/cpu_allocator.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <new>

#include "device/arena.h"

namespace trainer {
namespace {

constexpr size_t kSmallestArenaBlock = 64 << 10;  // malloc keeps smaller ones by itself
constexpr size_t kSegmentBytes = 512 << 20;       // address space; only touched pages cost memory

// Never destroyed: static tensors are freed after main() returns.
Arena& arena() {
  static auto* const instance = new Arena(kSegmentBytes);
  return *instance;
}

void release(void* pointer) {
  if (!arena().release(pointer)) c10::free_cpu(pointer);
}

class ArenaAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* data = bytes < kSmallestArenaBlock ? c10::alloc_cpu(bytes) : arena().allocate(bytes);
    if (data == nullptr && bytes > 0) throw std::bad_alloc();
    return {data, data, release, c10::DeviceType::CPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }
};

}  // namespace

void install_cpu_allocator() {
  static auto* const allocator = new ArenaAllocator;
  c10::SetCPUAllocator(allocator, /*priority=*/1);
}

}  // namespace trainer
