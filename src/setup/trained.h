#pragma once

#include "setup/specs.h"
#include "trainer/setup/runtime.h"
#include "trainer/setup/weights.h"

// A model that is used rather than trained: to evaluate, predict, export or teach.
namespace trainer {

/// A weight file, and what it says of itself.
struct Trained {
  /// Without a file for a script that brings its own.
  FileWeights weights;
  /// A snapshot's spec of its model; null for any other file.
  Json model{};
  /// Unset if the file does not say.
  std::optional<TaskSpec> task{};
  /// Empty if it does not name them.
  ClassNames classes{};
  /// The scale that the weights' outputs are in, which need not be the task's.
  OutputScale scale{};
  /// The keys of how an exported model's pictures were decoded.
  Json decoding = Json::object();
  /// As a snapshot has it, if it is of these weights.
  StateDict calibration{};
};

/// Throws InputError.
Trained open_trained(const fs::path& file, std::optional<bool> ema, const std::string& model_key);

/// In evaluation mode, with outputs in the task's scale.
std::shared_ptr<Classifier> load_trained(const ModelSpec& spec, const TaskSpec& task,
                                         const Trained& trained, const Runtime& runtime);

/// For its features, so the weights need no head.
std::shared_ptr<Classifier> load_backbone(const ModelSpec& spec, const FileWeights& weights,
                                          const Runtime& runtime);

/// The same with the weights that a run starts from.
std::shared_ptr<Classifier> load_initial_backbone(const ModelSpec& spec, const Runtime& runtime);

/// The teacher that `keys` name, as it must be to teach this student. Throws InputError.
TeacherSpec resolve_teacher(const Config::Distill& keys, const ModelSpec& student,
                            const TaskSpec& task);

}  // namespace trainer
