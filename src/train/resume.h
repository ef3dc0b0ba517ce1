#pragma once

#include <fmt/format.h>

#include "checkpoint/run_state.h"
#include "checkpoint/snapshot_store.h"
#include "config/config.h"

namespace trainer {

struct Start {
  /// Parts that should start afresh are empty: in a new run, all but the state.
  Snapshot snapshot;
  /// The file that the snapshot came from, if any.
  fs::path file;
  /// The run has begun before, and `snapshot` has its weights.
  bool resumed = false;
  /// model.resume or solver.start_epoch has just moved the run, or it replaces an unfinished probe.
  bool moved = false;
  /// The folder's run is to be set aside whole: for --restart, or as an outdated probe.
  bool replaces_run = false;
  /// The files or their labels have changed since the snapshot.
  bool has_other_data = false;
};

/// Decides what a run starts from: model.resume if that is new, else the folder's newest snapshot,
/// else nothing. `fresh` is the state of a new run with this config and data. Logs what has
/// changed since the snapshot, and refuses what cannot work. Apart from renaming damaged
/// snapshots, it changes no file.
Start find_start(const Config& config, const RunState& fresh, SnapshotStore& store);

/// Where a run stands, with epochs counted from 1.
inline std::string describe_progress(const RunState& state) {
  if (state.meters.updates > 0)
    return fmt::format("in epoch {}, after update {}", state.position.epoch + 1,
                       state.meters.updates);
  return state.position.epoch == 0 ? "at the start"
                                   : fmt::format("after epoch {}", state.position.epoch);
}

}  // namespace trainer
