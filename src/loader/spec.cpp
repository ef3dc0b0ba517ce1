#include "loader/spec.h"

namespace trainer {

Size ProgressiveResize::size_at(int epoch, Size full) const {
  if (first_height == 0 || epoch >= epochs || full.height == 0) return full;
  // In steps of 8 pixels, since each new size has kernels to pick.
  const int height =
      first_height + static_cast<int>((full.height - first_height) * epoch / epochs) / 8 * 8;
  return {std::max(full.width * height / full.height, 1), height};
}

}  // namespace trainer
