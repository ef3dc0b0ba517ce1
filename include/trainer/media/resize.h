#pragma once

#include "trainer/media/image.h"

namespace trainer {

enum class Interpolation : uint8_t {
  kBilinear,
  kBicubic,
  kPlainBilinear,  ///< Without antialiasing, as OpenCV's and video models have it
};

/// Both kernels give the same bytes, so a run does not depend on the processor.
enum class ResizeKernel : uint8_t { kFastest, kPortable };

/// Resizes to `size` with Pillow's antialiasing, and computes only the part `window` of the
/// result, which must lie inside it. Pixels are within 2 levels of Pillow's.
Image resize(const Image& source, Size size, const Rect& window, Interpolation interpolation,
             ResizeKernel kernel = ResizeKernel::kFastest);

}  // namespace trainer
