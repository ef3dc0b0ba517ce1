#pragma once

#include "trainer/data/image_folder.h"
#include "trainer/engine/model_setup.h"

// A model that is used rather than trained: to evaluate, predict or teach.

namespace trainer {

struct TrainedWeights {
  FileWeights weights;
  /// Empty if the file does not name them.
  ClassNames classes;
};

/// Reads `file` or, if that is empty, the weights that the config starts from, and completes the
/// config to match. A snapshot knows its model and preprocessing; only the command line overrules
/// it.
TrainedWeights read_trained(Config& config, const fs::path& file, std::optional<bool> ema = {});

std::shared_ptr<Classifier> load_trained(const Config& config, const Runtime& runtime,
                                         const FileWeights& weights);

}  // namespace trainer
