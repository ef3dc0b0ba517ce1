#pragma once

#include "dataset/labels.h"
#include "pretrained/trained.h"
#include "resolve/specs.h"

namespace trainer {

/// What a command wants of an experiment.
struct Request {
  enum class Job : uint8_t {
    kBuild,     ///< The model alone, with fresh weights
    kTime,      ///< The model, and one split to train on
    kTrain,     ///< The model, and all splits
    kEmbed,     ///< Trained weights, whatever their outputs mean
    kPredict,   ///< Trained weights and their task
    kEvaluate,  ///< Trained weights, their task, and samples to score
  };

  Job job;
  /// If set, a rank of independent_training gets its own seed and folder.
  std::optional<int> rank{};
  WeightsChoice weights{};
  /// What to score: a folder or table, else this split, else the usual one.
  fs::path data{};
  std::optional<Split> split{};
};

struct Data {
  SampleList train{};
  SampleList val{};
  /// What to score once: after training, or for Job::kEvaluate.
  std::optional<SampleList> test{};
  /// A few training samples of each class, which stand for all in the calibration.
  SampleList exemplars{};
};

struct Resolved {
  const Specs specs;
  /// Every key as it takes effect, for config.resolved.yaml and the snapshots.
  const Config record;
  Data data;
  TrainedWeights trained;
};

/// The only path from what the user wrote, the data and the weights' card to the components'
/// specs. It changes no file of the experiment. Throws InputError.
Resolved resolve(const Config& config, const Request& request);

}  // namespace trainer
