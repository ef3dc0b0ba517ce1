#pragma once

#include <cstdint>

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

}  // namespace trainer
