#include "loader/grid.h"

namespace trainer {

Image image_grid(const at::Tensor& images, const Normalization& normalization) {
  const at::Tensor shown = (images.dim() == 5 ? images.transpose(1, 2).flatten(0, 1) : images)
                               .slice(0, 0, 256)
                               .to(at::kCPU, at::kFloat);
  const int64_t count = shown.size(0);
  const int64_t columns = std::min<int64_t>(count, 8);
  const int64_t rows = (count + columns - 1) / columns;
  const int64_t height = shown.size(2);
  const int64_t width = shown.size(3);
  const at::Tensor tiles = at::zeros({rows * columns, kChannels, height, width});
  const auto by_channel = [&](const std::array<double, 3>& values) {
    const at::Tensor all = at::tensor(at::ArrayRef(values)).view({-1, 1, 1});
    return normalization.grey ? all.mean() : all;
  };
  tiles.narrow(0, 0, count)
      .copy_((shown * by_channel(normalization.std) + by_channel(normalization.mean)).clamp(0, 1));

  Image grid({static_cast<int>(columns * width), static_cast<int>(rows * height)});
  at::from_blob(grid.bytes().data(), {rows, height, columns, width, kChannels}, at::kByte)
      .copy_(tiles.mul_(255)
                 .round_()
                 .view({rows, columns, kChannels, height, width})
                 .permute({0, 3, 1, 4, 2}));
  return grid;
}

}  // namespace trainer
