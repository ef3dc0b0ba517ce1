#pragma once

#include <ATen/ATen.h>

#include "media/input_spec.h"
#include "trainer/media/image.h"

namespace trainer {

/// Lays up to 256 of a batch's images or frames out eight to a row, with their normalisation
/// undone.
Image image_grid(const at::Tensor& images, const Normalization& normalization);

}  // namespace trainer
