#pragma once

#include "trainer/media/image.h"
#include "trainer/media/resize.h"

namespace trainer {

/// The output point (x, y) shows the input at (xx * x + xy * y + x0, yx * x + yy * y + y0).
struct Affine {
  double xx = 1;
  double xy = 0;
  double x0 = 0;
  double yx = 0;
  double yy = 1;
  double y0 = 0;

  /// A counter-clockwise rotation about the centre of an image of this size.
  static Affine rotation(double degrees, Size size);
};

/// Pillow's Image.transform. `fill` shows wherever the input does not reach.
Image warp(const Image& image, const Affine& map, Interpolation interpolation, Color fill);

}  // namespace trainer
