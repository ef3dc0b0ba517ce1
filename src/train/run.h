#pragma once

#include "checkpoint/snapshot_store.h"
#include "core/system.h"
#include "infer/evaluator.h"
#include "resolve/resolve.h"
#include "train/batch_split.h"
#include "train/epoch_results.h"
#include "train/rank_agreement.h"
#include "train/step_meter.h"

namespace trainer {

/// All that the stages of a training run share, built from its config and set to where the run
/// stands. Bad input is refused before the run's files are touched. Every rank makes the same
/// calls.
class Run {
  Resolved resolved_;

 public:
  Run(const Config& config, const Launch& launch);

  const Specs& specs() const { return resolved_.specs; }
  /// Only a run with a probe keeps its training samples here, and none its validation samples.
  const Data& data() const { return resolved_.data; }
  /// An evaluator that asks should_stop() between batches.
  Evaluator evaluator();

  /// This rank's batches for the rest of an epoch.
  Plans plans_from(Position position) const;
  /// The updates from this many samples into an epoch to its end.
  int64_t updates_left(int64_t samples) const;
  /// Counts the run's epochs. A probe counts as one.
  double total_epochs() const;
  bool stopped_early() const;
  bool has_all_epochs() const { return state.position.epoch >= total_epochs() || stopped_early(); }

  /// Waits for all ranks, and says whether any has had a signal or cannot load its data.
  bool should_stop();
  /// Gathers every rank's state into a snapshot, which only rank 0 receives.
  Snapshot capture();
  void save_recovery();
  /// Returns once a recovery snapshot is on disk. No rank may exit sooner, as launchers then kill
  /// the rest.
  void save_everywhere();

  /// Whether rank 0 has this score file, written at the run's current update.
  bool has_current(const fs::path& scores) const;
  /// Gives every rank's learner the best weights.
  void restore_best();

  Runtime runtime;
  /// The effective config, with every key resolved.
  const Config record;

 private:
  Descriptor lock_;

 public:
  RunState state;
  std::string validation_fingerprint = state.validation_fingerprint;
  BatchSplit batches;
  Sampling sampling;
  Loader train_loader;
  Loader val_loader;
  const Schedule schedule;
  Learner learner;
  StepMeter meter;
  RankAgreement agreement;
  /// The signal that the ranks have agreed to stop on, or 0.
  int stop_signal = 0;
  /// Only rank 0 uses the snapshot store.
  SnapshotStore store;
  Stopwatch since_snapshot;
  EpochResults results;

 private:
  void go_to_start();
};

}  // namespace trainer
