#pragma once

#include <ATen/ATen.h>

#include "trainer/data/dataset.h"

namespace trainer {

/// What Targets holds for these labels of `dataset`, in host memory that is ready for `device`.
at::Tensor targets_of(const Dataset& dataset, std::span<const int64_t> labels, at::Device device);

}  // namespace trainer
