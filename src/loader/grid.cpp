#include "loader/grid.h"

namespace trainer {

Image image_grid(const at::Tensor& images) {
  const at::Tensor shown = (images.dim() == 5 ? images.transpose(1, 2).flatten(0, 1) : images)
                               .slice(0, 0, 256)
                               .to(at::kCPU, at::kFloat);
  const int64_t count = shown.size(0);
  const int64_t columns = std::min<int64_t>(count, 8);
  const int64_t rows = (count + columns - 1) / columns;
  const int64_t height = shown.size(2);
  const int64_t width = shown.size(3);
  const at::Tensor tiles = at::zeros({rows * columns, kChannels, height, width});
  tiles.narrow(0, 0, count)
      .copy_((shown - shown.min()) / (shown.max() - shown.min()).clamp_min(1e-5));

  Image grid({static_cast<int>(columns * width), static_cast<int>(rows * height)});
  at::from_blob(grid.bytes().data(), {rows, height, columns, width, kChannels}, at::kByte)
      .copy_(tiles.mul_(255)
                 .round_()
                 .view({rows, columns, kChannels, height, width})
                 .permute({0, 3, 1, 4, 2}));
  return grid;
}

}  // namespace trainer
