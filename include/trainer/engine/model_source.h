#pragma once

#include "trainer/config/config.h"

// What model.name and the keys for weights stand for.

namespace trainer {

/// Downloads pretrained weights if need be, and rewrites the config so that it needs no hub any
/// more: to a plain name, model.pretrained_path and model.plainnet_struct. Preprocessing that the
/// config leaves unset becomes that of those weights, else that of the model.
void resolve_model(Config& config);

/// The name without the tag of its weights.
std::string architecture(const Config& config);

/// The file that a resolved config starts from; empty for random weights.
fs::path initial_weights_file(const Config& config);

/// `path` itself, or the weights in a folder laid out as on the hub.
fs::path weights_in(const fs::path& path);

/// The class names in the config.json of such a folder, given its weights; none if it has none.
std::vector<std::string> labels_beside(const fs::path& weights);

}  // namespace trainer
