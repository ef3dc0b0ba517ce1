#pragma once

#include <ATen/ATen.h>

#include "trainer/config/config.h"

namespace trainer {

/// For a config whose amp_dtype is no longer auto.
inline std::optional<at::ScalarType> amp_dtype_of(const Config& config) {
  if (!config.amp) return std::nullopt;
  return config.amp_dtype == AmpDtype::kFloat16 ? at::kHalf : at::kBFloat16;
}

}  // namespace trainer
