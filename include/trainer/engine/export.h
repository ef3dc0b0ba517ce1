#pragma once

#include "trainer/engine/inference.h"

namespace trainer {

/// Writes model.safetensors and config.json into `folder`, laid out as on the hub. Returns whether
/// timm has the architecture.
bool export_model(Config config, const WeightsChoice& choice, const fs::path& folder);

}  // namespace trainer
