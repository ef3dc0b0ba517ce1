#pragma once

#include "trainer/device/state_dict.h"

namespace trainer {

bool has_transformers_names(const StateDict& tensors);

/// Converts the tensors of a Transformers image or video model to timm's names and shapes. What
/// plays no part, such as a text tower, is left out; nothing that is missing is made up.
StateDict from_transformers(const StateDict& tensors);

}  // namespace trainer
