#pragma once

#include <string_view>

#include "core/random.h"
#include "trainer/media/image.h"
#include "trainer/media/resize.h"

namespace trainer {

/// One use of an operation of an augmentation policy.
struct OpCall {
  double level = 0;  ///< The magnitude over 10
  double sign = 1;   ///< 1 or -1, for operations that have a direction
  double x = 0;      ///< In [0, 1), for operations that have a place
  double y = 0;
  Interpolation interpolation = Interpolation::kBilinear;
  Color fill{};
};

using ImageOp = void (*)(Image&, const OpCall&);

/// The operation that timm, or else CoTNet, calls `name`. Throws std::out_of_range.
ImageOp image_op(std::string_view name);

}  // namespace trainer
