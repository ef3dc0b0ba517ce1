#pragma once

#include "dataset/sample_list.h"
#include "models/build.h"
#include "pretrained/weights.h"
#include "task/spec.h"

// A model that is used rather than trained: to evaluate, predict, export or teach.
namespace trainer {

/// A weight file, and what it says of itself.
struct TrainedWeights {
  /// `weights.file` is empty for a scripted model that brings its own weights.
  FileWeights weights;
  /// A snapshot's spec of its model; null for any other file.
  Json model{};
  /// The task that the weights were trained for; unset if the file does not say.
  std::optional<TaskSpec> task{};
  /// The class names; empty if the file has none.
  ClassNames classes{};
  /// The scale that the weights' outputs are in, which need not be the task's.
  OutputScale scale{};
  /// The config keys that say how an exported model's images were decoded.
  Json decoding = Json::object();
  /// The snapshot's calibration, if it was fitted for these weights.
  StateDict calibration{};
  /// A key on the command line that makes the calibration invalid, if there is one.
  std::string overruled_key{};
  /// A snapshot's fingerprint of its validation files.
  std::string validation_fingerprint{};
};

/// Loads a weight file with its metadata, or that of the card beside it. Throws InputError.
TrainedWeights open_trained(const fs::path& file, std::optional<bool> ema,
                            const std::string& model_key);

/// Builds the model with these weights, in evaluation mode and with outputs in the task's scale.
std::shared_ptr<Classifier> load_trained(const ModelSpec& spec, const TaskSpec& task,
                                         const TrainedWeights& trained, const Placement& placement);

/// Builds a model for feature extraction, so the weights need no head.
std::shared_ptr<Classifier> load_backbone(const ModelSpec& spec, const FileWeights& weights,
                                          const Placement& placement);

/// Builds a model for feature extraction with the weights that a run starts from.
std::shared_ptr<Classifier> load_initial_backbone(const ModelSpec& spec,
                                                  const Placement& placement);

}  // namespace trainer
