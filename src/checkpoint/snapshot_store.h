#pragma once

#include <future>
#include <optional>
#include <vector>

#include "checkpoint/snapshot.h"

namespace trainer {

/// A run's snapshot/ folder: which files it keeps, and in what order they change, so that a crash
/// at any moment leaves a whole snapshot. Only the holder of the folder's lock may use it.
class SnapshotStore {
 public:
  /// Every `kept_interval` epochs, unless that is 0, a snapshot is kept for good.
  explicit SnapshotStore(const fs::path& experiment, int kept_interval = 0)
      : folder_(experiment / "snapshot"), kept_interval_(kept_interval) {}

  fs::path last_file() const { return folder_ / "last.pth.tar"; }
  fs::path best_file() const { return folder_ / "model_best.pth.tar"; }

  /// The furthest snapshot that is whole, and its file. Damaged ones are reported and renamed.
  /// Nothing if the run has not started; an InputError if it has, but no snapshot survives.
  std::optional<std::pair<Snapshot, fs::path>> load_newest();

  /// Before the run goes on from `position` of `source`, moves the snapshots that this would
  /// replace into a subfolder: the later ones, or all if `source` lies elsewhere.
  void set_aside_for(const fs::path& source, Position position);

  /// Finishes what a crash may have interrupted, and drops files that are gone from `state`.
  void reconcile(RunState& state, const fs::path& loaded_from);

  /// Keeps the best snapshot of the epochs before this one for good, and returns its new name.
  std::optional<fs::path> keep_best(int epoch);

  /// Writes the snapshot of an epoch's end again, under all the names that it has.
  void replace_epoch(const Snapshot& snapshot);

  // These write in the background, one at a time. A failure is thrown by the next call.
  void save_epoch(Snapshot snapshot, bool also_as_recovery);
  void save_recovery(Snapshot snapshot);
  void wait();
  /// Throws a finished write's failure without waiting for an unfinished one.
  void poll();

 private:
  struct Entry {
    Position position;
    fs::path file;
  };

  fs::path checkpoint_file(int epoch) const;
  fs::path recovery_file(const RunState& state) const;
  std::vector<fs::path> files_starting(std::string_view prefix) const;
  /// Lists the snapshots whose names start with `prefix`, the latest position first.
  std::vector<Entry> survey(std::string_view prefix) const;
  void write(const Snapshot& snapshot, const fs::path& file) const;
  void publish(const RunState& state, const fs::path& source) const;
  void prune_recoveries() const;

  fs::path folder_;
  int kept_interval_;
  std::future<void> pending_;
};

}  // namespace trainer
