#pragma once

#include "checkpoint/snapshot_store.h"
#include "core/fingerprint.h"
#include "core/system.h"
#include "infer/evaluator.h"
#include "resolve/resolve.h"
#include "train/batch_split.h"
#include "train/divided_data.h"
#include "train/epoch_results.h"
#include "train/lessons.h"
#include "train/rank_agreement.h"
#include "train/step_meter.h"

namespace trainer {

/// All that the stages of a training run share, built from its config and set to where the run
/// stands. Bad input is refused before the run's files are touched. Every rank makes the same
/// calls.
class Run {
 public:
  /// Thrown by the constructor if a signal comes while the data is being divided, or shown to a
  /// teacher.
  struct Stopped : std::exception {
    explicit Stopped(int number) : signal(number) {}
    int signal;
  };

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
  /// Whether the run has only its probe, which has reached finetune.enough.
  bool probe_suffices() const;
  bool has_all_epochs() const {
    return state.position.epoch >= total_epochs() || stopped_early() || probe_suffices();
  }

  /// Waits for all ranks, and says whether any has had a signal or cannot load its data.
  bool should_stop();
  /// Gathers every rank's state into a snapshot, which only rank 0 receives.
  Snapshot capture();
  void save_recovery();
  /// Returns once a recovery snapshot is on disk. No rank may exit sooner, as launchers then kill
  /// the rest.
  void save_everywhere();

  /// Where the result of this name goes.
  fs::path result(const std::string& name, std::string_view kind = {}) const;
  /// Starts the fingerprint of a result with the keys that decide what a model makes of a file.
  Fingerprint fingerprint_of_scoring() const;
  /// Whether rank 0 has this score file, made from what `made_from` describes there.
  bool has_current(const fs::path& scores, const std::string& made_from) const;
  /// What the log calls a split whose features are wanted; empty if it has told of them.
  std::string title_for_features(const char* split) const {
    return divided_.has_features ? "" : split;
  }
  /// Gives every rank's learner the best weights.
  void restore_best();

  Runtime runtime;
  RankAgreement agreement;

 private:
  Descriptor lock_;
  DividedData divided_;
  Resolved resolved_;

 public:
  const Lessons lessons;
  /// The effective config, with every key resolved.
  Config record;
  RunState state;
  /// These are of the present files, where `state` may be of earlier ones.
  std::string validation_fingerprint = state.validation_fingerprint;
  std::string validation_content = state.validation_content;
  BatchSplit batches;
  Sampling sampling;
  Loader train_loader;
  Loader val_loader;
  const Schedule schedule;
  Learner learner;
  StepMeter meter;
  /// On rank 0, whether the files or their labels have changed since the run was last saved.
  bool has_other_data = false;
  /// The signal that the ranks have agreed to stop on, or 0.
  int stop_signal = 0;
  /// Only rank 0 uses the snapshot store.
  SnapshotStore store;
  Stopwatch since_snapshot;
  EpochResults results;
  /// The probe's outputs for the training samples, from heads that were not fitted to them. It is
  /// set once this process has fitted the probe, and is empty where it has none.
  std::optional<KnownOutputs> out_of_fold;

 private:
  Run(Listing listing, const Launch& launch);
  void record_split() const;
  void go_to_start();
};

}  // namespace trainer
