#include "trainer/models/layers/drop.h"

#include "models/layers/fusion.h"

namespace trainer {

at::Tensor drop_path(const at::Tensor& input, double rate, bool training) {
  return rate == 0 || !training ? input : input * drop_path_scales(input, rate);
}

at::Tensor drop_path_scales(const at::Tensor& input, double rate) {
  std::vector<int64_t> shape(input.dim(), 1);
  shape[0] = input.size(0);
  return at::empty(shape, input.options()).bernoulli_(1 - rate).div_(1 - rate);
}

at::Tensor Residual::join(const at::Tensor& input, const at::Tensor& shortcut, Activation after) {
  if (drop_path_ > 0 && is_training()) return activate(branch(input) + shortcut, after);
  return forward_fused(layers(), input, shortcut, after);
}

at::Tensor DropBlock::forward(const at::Tensor& input) {
  if (!is_training()) return input;
  const int64_t height = input.size(2);
  const int64_t width = input.size(3);
  const int64_t rows = std::min(side_, height);
  const int64_t columns = std::min(side_, width);
  const int64_t covered = rows * columns * (height - rows + 1) * (width - columns + 1);
  const at::Tensor centres =
      at::empty({input.size(0), 1, height, width}, input.options())
          .bernoulli_(rate_ * static_cast<double>(height * width) / static_cast<double>(covered));
  // An even side gives one row or column too many.
  const at::Tensor kept = 1 - at::max_pool2d(centres, {rows, columns}, 1, {rows / 2, columns / 2})
                                  .slice(2, -height)
                                  .slice(3, -width);
  const at::Tensor scale = kept.numel() / (kept.sum(at::kFloat) + 1e-7);
  return input * (kept * at::where(kept.any(), scale, 0).to(kept.scalar_type()));
}

}  // namespace trainer
