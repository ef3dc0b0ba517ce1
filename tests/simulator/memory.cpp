#include "simulator/memory.h"

#include <sanitizer/asan_interface.h>

#include <atomic>

#include "device/arena.h"
#include "simulator/settings.h"
#include "simulator/timeline.h"

// Null in a program without ASan.
#pragma weak __asan_poison_memory_region
#pragma weak __asan_unpoison_memory_region

namespace trainer::simulator {
namespace {

constexpr uintptr_t kUnmappable = uintptr_t{1} << 60;
constexpr std::align_val_t kAlignment{256};

// ASan would map each such block afresh, and the page faults take a third of a job's time.
constexpr size_t kLargeBytes = 64 << 10;
constexpr size_t kGuardBytes = 2048;

std::atomic<int64_t> used_bytes{0};

Arena& large_blocks() {
  static auto* const arena = new Arena(256 << 20);
  return *arena;
}

void set_poisoned(const std::byte* start, size_t size, bool poisoned) {
  const auto set = poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region;
  if (set != nullptr) set(start, size);
}

std::byte* take_large(size_t size) {
  auto* const start = static_cast<std::byte*>(large_blocks().allocate(size + 2 * kGuardBytes));
  if (start == nullptr) throw std::bad_alloc();
  set_poisoned(start, size + 2 * kGuardBytes, true);
  set_poisoned(start + kGuardBytes, size, false);
  return start + kGuardBytes;
}

void free_large(std::byte* data, size_t size) {
  set_poisoned(data, size, true);
  large_blocks().release(data - kGuardBytes);
}

std::byte* take_bytes(size_t size) {
  const auto wanted = used_bytes + static_cast<int64_t>(size);
  TORCH_CHECK(wanted <= settings().memory_bytes || settings().memory_error.empty(),
              settings().memory_error);
  TORCH_CHECK_WITH(OutOfMemoryError, wanted <= settings().memory_bytes,
                   "The simulated device is out of memory. Tried to allocate ", size, " bytes");
  used_bytes += static_cast<int64_t>(size);
  peak_bytes() = std::max(peak_bytes(), wanted);
  if (size >= kLargeBytes) return take_large(size);
  return static_cast<std::byte*>(operator new(size, kAlignment));
}

class DeviceAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    auto* const block = new std::shared_ptr(std::make_shared<Block>(bytes));
    note_allocation(*block);
    const uintptr_t bits = reinterpret_cast<uintptr_t>((*block)->data) | kUnmappable;
    auto* const address = reinterpret_cast<void*>(bits);  // NOLINT(performance-no-int-to-ptr)
    return {address,
            block,
            [](void* owner) { delete static_cast<std::shared_ptr<Block>*>(owner); },
            {kDevice, current_index()}};
  }

  void copy_data(void* /*target*/, const void* /*source*/, size_t /*bytes*/) const override {
    TORCH_CHECK(false, "the simulator has no copy on write");
  }
};

}  // namespace

Block::Block(size_t size) : data(take_bytes(size)), bytes(size) { spoil(); }

Block::~Block() {
  if (bytes >= kLargeBytes)
    free_large(data, bytes);
  else
    operator delete(data, kAlignment);
  used_bytes -= static_cast<int64_t>(bytes);
}

void Block::spoil() const { std::fill_n(data, bytes, std::byte{0xFF}); }

c10::Allocator& device_allocator() {
  static auto* const allocator = new DeviceAllocator;
  return *allocator;
}

std::shared_ptr<Block> block_of(const at::Tensor& tensor) {
  TORCH_CHECK(tensor.device().type() == kDevice, "a kernel was given a tensor on ",
              tensor.device());
  return *static_cast<std::shared_ptr<Block>*>(tensor.storage().data_ptr().get_context());
}

at::Tensor host_view(const at::Tensor& tensor) {
  const std::shared_ptr<Block> block = block_of(tensor);
  auto view = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(c10::Storage::use_byte_size_t(), block->bytes, {block->data, at::kCPU}),
      c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                    tensor.storage_offset());
  return view;
}

int64_t bytes_in_use() { return used_bytes; }

int64_t& peak_bytes() {
  static int64_t peak = 0;
  return peak;
}

at::DeviceIndex& current_index() {
  thread_local at::DeviceIndex index = 0;
  return index;
}

}  // namespace trainer::simulator
