#pragma once

#include "trainer/checkpoint/snapshot.h"
#include "trainer/engine/runtime.h"

// From a completed config to a model, and from a file's weights to that model's.

namespace trainer {

/// The config's model with fresh weights, or a scripted one with its own, ready to run.
std::shared_ptr<Classifier> build_model(const Config& config, const Runtime& runtime);

/// How many classes the weights are for, or else the scripted model.
int count_outputs(const Config& config, const StateDict& weights);

struct FileWeights {
  fs::path file;
  StateDict tensors;
  /// The input that they were trained on, if the file says.
  std::optional<Size> trained_size{};
};

/// The model's or the average's; unless `ema` says which, those that scored better.
FileWeights choose_weights(const fs::path& file, const Snapshot& snapshot,
                           std::optional<bool> ema = {});

enum class Head : uint8_t { kMustFit, kMayBeNew };

/// Adapts the weights to the model as the config's finetune section says, and logs each change.
StateDict fit_weights(const Config& config, const FileWeights& weights, const Classifier& model,
                      Head head);

/// The weights in `file`, fitted to a model that is about to be trained.
StateDict initial_weights(const Config& config, const fs::path& file, const Classifier& model);

}  // namespace trainer
