#pragma once

#include <numbers>

#include "support/support.h"
#include "trainer/media/resize.h"

namespace trainer::test {

inline Image stretched(const Image& picture, Size size) {
  return resize(picture, size, Rect::whole(size), Interpolation::kBicubic);
}

/// Rotated about its centre, with black corners.
inline Image tilted(const Image& picture, double degrees) {
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double aspect = static_cast<double>(picture.width()) / picture.height();
  const at::Tensor pixels = tensor_of(picture).permute({2, 0, 1}).unsqueeze(0).to(at::kDouble);
  const at::Tensor turn =
      at::tensor({cosine, -sine / aspect, 0.0, sine * aspect, cosine, 0.0}, at::kDouble);
  const at::Tensor grid = at::affine_grid_generator(turn.view({1, 2, 3}), pixels.sizes(), false);
  return image_of(
      at::grid_sampler(pixels, grid, 0, 0, false)[0].permute({1, 2, 0}).to(at::kByte).contiguous());
}

/// Blotches of two sizes around a colour.
inline Image blotches(int seed, Color color = {128, 128, 128}) {
  const auto layer = [&](int side) {
    return tensor_of(stretched(noise_image({side, side}, 100 * seed + side), {120, 160}))
               .to(at::kFloat) -
           128;
  };
  const at::Tensor tint = at::tensor({color[0], color[1], color[2]});
  return image_of((tint + layer(6) / 4 + layer(18) / 6).clamp(0, 255).to(at::kByte));
}

}  // namespace trainer::test
