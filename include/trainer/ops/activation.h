#pragma once

#include <ATen/ATen.h>

#include "trainer/ops/activation_kind.h"

namespace trainer {

/// Applies the activation, and may overwrite `input` to do so.
at::Tensor activate(at::Tensor input, Activation activation);

}  // namespace trainer
