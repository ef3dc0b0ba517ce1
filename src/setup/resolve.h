#pragma once

#include "setup/specs.h"
#include "setup/trained.h"

namespace trainer {

/// What a command wants of an experiment.
struct Request {
  enum class Job : uint8_t {
    kBuild,     ///< The model alone, with fresh weights
    kTime,      ///< That, and one split to train on
    kTrain,     ///< That, and all splits
    kEmbed,     ///< Trained weights, whatever their outputs mean
    kPredict,   ///< Those, and their task
    kEvaluate,  ///< Those, and something to score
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

struct Setup {
  const Specs specs;
  /// Every key as it takes effect, for the record.
  const Config resolved;
  Data data;
  Trained trained;
};

/// The one way from what the user wrote, the data and the weights' card to what components are
/// told. It changes no file of the experiment. Throws InputError.
Setup resolve(const Config& config, const Request& request);

}  // namespace trainer
