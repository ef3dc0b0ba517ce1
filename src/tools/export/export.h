#pragma once

#include "config/config.h"
#include "pretrained/weights.h"

namespace trainer {

/// Writes model.safetensors and config.json into `folder`, laid out as on the hub. Returns why timm
/// cannot open them, or else "".
std::string export_model(const Config& config, const WeightsChoice& choice, const fs::path& folder);

}  // namespace trainer
