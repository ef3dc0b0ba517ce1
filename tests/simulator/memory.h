#pragma once

#include <ATen/ATen.h>

#include <memory>

// The simulated device's memory. A tensor holds an address that no processor can follow, so the
// host faults when it touches one. ASan guards the ends of the bytes themselves.
namespace trainer::simulator {

inline constexpr at::DeviceType kDevice = at::kPrivateUse1;

/// New memory is all ones, which is NaN in every type of float.
class Block {
 public:
  explicit Block(size_t size);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  void spoil() const;

  std::byte* const data;
  const size_t bytes;
};

c10::Allocator& device_allocator();
std::shared_ptr<Block> block_of(const at::Tensor& tensor);
/// A host tensor on the same bytes, which does not keep them alive.
at::Tensor host_view(const at::Tensor& tensor);

int64_t bytes_in_use();
int64_t& peak_bytes();
/// This thread's.
at::DeviceIndex& current_index();

}  // namespace trainer::simulator
