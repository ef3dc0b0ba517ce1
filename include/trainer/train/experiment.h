#pragma once

#include "trainer/checkpoint/snapshot_store.h"
#include "trainer/data/loader.h"
#include "trainer/train/learner.h"

namespace trainer {

struct Evaluator;
struct Setup;
struct Specs;

/// Everything that a training run needs, built from its config and set to where the run stands.
/// Bad input is refused before the run's files are touched.
class Experiment {
  std::shared_ptr<Setup> setup_;

 public:
  Experiment(const Config& settings, const Launch& launch);

  const Specs& specs() const;
  Evaluator evaluator(std::function<bool()> should_stop) const;

  /// Only a run with a probe keeps them here.
  const SampleList& training_samples() const;

  /// A few of each class.
  const SampleList& exemplars() const;

  /// This rank's batches for the rest of an epoch.
  Plans plans_from(Position position, const BatchLayout& batches) const;

  /// Whether rank 0 has this file of scores from where the run stands. Every rank must ask.
  bool has_current(const fs::path& scores) const;
  /// Gives every rank's learner the best weights.
  void restore_best();
  /// Ends a run that has a test split: scores the best weights on it, into test.json and
  /// predictions.csv.
  void final_test(const std::function<bool()>& should_stop);

  /// Every key as it takes effect, for the record.
  Config config;
  Runtime runtime;

 private:
  Descriptor lock_;

 public:
  RunState state;
  std::string validation_fingerprint = state.validation_fingerprint;
  BatchLayout layout;
  Sampling sampling;
  Loader train_loader;
  Loader val_loader;
  Learner learner;
  /// Only rank 0 uses it.
  SnapshotStore store;

 private:
  void go_to_start();
};

}  // namespace trainer
