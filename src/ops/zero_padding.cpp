#include "ops/zero_padding.h"

#include "ops/cpu/parallel.h"
#include "ops/cpu_tensors.h"

namespace trainer {

// at::constant_pad_nd() takes as long as a MobileNet's whole stem.
at::Tensor with_zeros_around(const at::Tensor& maps, int64_t margin) {
  if (maps.requires_grad() || !maps.is_contiguous(kPixelMajor))
    return at::constant_pad_nd(maps, std::vector(4, margin)).contiguous(kPixelMajor);
  const int64_t height = maps.size(2);
  const int64_t rows = height + 2 * margin;
  at::Tensor padded = at::empty({maps.size(0), maps.size(1), rows, maps.size(3) + 2 * margin},
                                maps.options(), kPixelMajor);
  const int64_t side_bytes = margin * maps.size(1) * maps.element_size();
  const int64_t row_bytes = maps.size(3) * maps.size(1) * maps.element_size();
  const auto* const source = static_cast<const std::byte*>(maps.const_data_ptr());
  auto* const target = static_cast<std::byte*>(padded.data_ptr());
  cpu::for_ranges(maps.size(0) * rows, /*fewest=*/64, [&](cpu::Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      std::byte* const start = target + row * (row_bytes + 2 * side_bytes);
      std::fill_n(start, row_bytes + 2 * side_bytes, std::byte{});
      if (const int64_t y = row % rows - margin; y >= 0 && y < height)
        std::copy_n(source + (row / rows * height + y) * row_bytes, row_bytes, start + side_bytes);
    }
  });
  return padded;
}

}  // namespace trainer
