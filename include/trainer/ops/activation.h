#pragma once

#include <ATen/ATen.h>

#include "trainer/ops/activation_kind.h"

namespace trainer {

/// May overwrite `input`.
at::Tensor activate(at::Tensor input, Activation activation);

}  // namespace trainer
