#pragma once

#include "dataset/split/division.h"
#include "pretrained/trained.h"
#include "resolve/specs.h"

namespace trainer {

/// What a command wants of an experiment.
struct Request {
  enum class Job : uint8_t {
    kBuild,     ///< The model alone, with fresh weights
    kTime,      ///< The model, and one split to train on
    kTrain,     ///< The model, and all splits as they are recorded; no pictures are compared
    kEmbed,     ///< Trained weights, whatever their outputs mean
    kPredict,   ///< Trained weights and their task
    kEvaluate,  ///< Trained weights, their task, and samples to score
  };

  Job job;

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
  /// Set if `test` is the validation split, which a video run without another scores in more views.
  bool test_is_val = false;
  /// If `val` was taken from the training files, the fingerprint that they had together.
  std::string divided_from{};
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

/// The first half of resolving Job::kTrain, for a command that looks at the pictures before it
/// divides them.
struct Listing {
  Config keys;
  /// They lack what is fitted to the training split: the loss's weights, and a regression's scale.
  Specs specs;
  DataSpec where;
  Splits files;
  EarlierRun earlier;
};

/// If `rank` is set, a rank of independent_training gets its own seed and folder.
Listing list_for_training(const Config& config, std::optional<int> rank = {});
/// The second half.
Resolved resolve(Listing listing, const Division& division);

}  // namespace trainer
