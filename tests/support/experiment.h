#pragma once

#include <map>

#include "checkpoint/snapshot.h"
#include "support/process.h"

namespace trainer::test {

/// summary.csv's rows, by column.
using Summary = std::vector<std::map<std::string, double>>;

/// An experiment folder with a tiny model and six classes of drawn images. By default an epoch has
/// 48 images in 6 updates, and there are two epochs.
class TinyExperiment {
 public:
  explicit TinyExperiment(int train_per_class = 8, int val_per_class = 2);

  fs::path operator/(const fs::path& name) const { return folder_ / name; }
  const fs::path& folder() const { return folder_.path(); }

  /// The command line that trains it.
  Words command(const Words& arguments = {}) const;
  Outcome train(const Words& arguments = {}) const { return run(command(arguments)); }
  /// Runs `trainer <subcommand> --folder ...`.
  Outcome call(const Words& subcommand, const Words& arguments = {}) const;
  /// Trains under torchrun, on loopback.
  Words torchrun(const Words& options, const Words& arguments) const;

  Snapshot snapshot(const std::string& name = "last") const;
  /// Without the timings.
  Summary summary() const;

 private:
  TempDir folder_;
};

/// Overrides that turn on everything random or stateful. Two batches make an update.
Words everything_on();

/// Whether two runs ended with the same bits in weights, EMA, optimizer and summary.
testing::AssertionResult same_run(const TinyExperiment& a, const TinyExperiment& b);

}  // namespace trainer::test
