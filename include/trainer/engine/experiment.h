#pragma once

#include "trainer/checkpoint/snapshot_store.h"
#include "trainer/engine/data_setup.h"
#include "trainer/engine/learner.h"

namespace trainer {

/// Everything that a training run needs, built from its config and set to where the run stands.
/// Bad input is refused before the run's files are touched.
class Experiment {
 public:
  Experiment(Config settings, const Launch& launch);

  /// This rank's batches for the rest of an epoch.
  Plans plans_from(Position position) const;

  /// Whether rank 0 has this file of scores from where the run stands. Every rank must ask.
  bool has_current(const fs::path& scores) const;
  /// Ends a video run: tests the best weights on all views, into test.json and predictions.csv.
  void final_test(const std::function<bool()>& should_stop);

  Config config;
  Runtime runtime;

 private:
  Descriptor lock_;
  Splits splits_;
  std::optional<LabelledSamples> test_;

 public:
  RunState state;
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
