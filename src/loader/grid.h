#pragma once

#include <ATen/ATen.h>

#include "trainer/media/image.h"

namespace trainer {

/// Lays up to 256 of a batch's images or frames out eight to a row, stretched to the full range.
Image image_grid(const at::Tensor& images);

}  // namespace trainer
