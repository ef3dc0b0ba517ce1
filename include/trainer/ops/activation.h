#pragma once

#include <ATen/ATen.h>

namespace trainer {

enum class Activation : uint8_t {
  kNone,
  kRelu,
  kRelu6,
  kSilu,
  kHardSwish,
  kGelu,
  kSigmoid,
  kHardSigmoid
};

/// May overwrite `input`.
at::Tensor activate(at::Tensor input, Activation activation);

}  // namespace trainer
