#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/profile.h"

namespace trainer {

/// A model with 1000 classes, at its default input size.
struct ModelSummary {
  std::string name;
  int input_size = 0;
  int64_t parameters = 0;
  int64_t macs = 0;
};

/// Profiles a model's layers, with 1000 classes and at its default input size.
std::vector<LayerProfile> layers_of(const std::string& name);

/// The models whose names match a shell pattern or, if it has no wildcard, contain it.
std::vector<ModelSummary> summarize_models(const std::string& pattern);

}  // namespace trainer
