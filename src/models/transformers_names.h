#pragma once

#include "trainer/device/state_dict.h"

namespace trainer {

bool has_transformers_names(const StateDict& tensors);

/// The tensors of one of Transformers' image or video models, as timm names and shapes them. What
/// plays no part, such as a text tower, is left out; nothing that is missing is made up.
StateDict from_transformers(const StateDict& tensors);

}  // namespace trainer
