#pragma once

#include "config/config.h"
#include "pretrained/weights.h"

namespace trainer {

/// Writes `folder`/model.onnx, and returns that path. `with_preprocessing` makes it take uint8
/// pictures of any size, and give probabilities. Throws InputError.
fs::path export_onnx(const Config& config, const WeightsChoice& choice, const fs::path& folder,
                     bool with_preprocessing);

}  // namespace trainer
