#pragma once

#include <compare>
#include <string>
#include <vector>

#include "core/scores.h"

namespace trainer {

/// Where a run stands: `samples` of the epoch's global order are done.
struct Position {
  int epoch = 0;
  int64_t samples = 0;

  auto operator<=>(const Position&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Position, epoch, samples)

/// All of a run's state that is not tensors. Random numbers need none: they are keyed by position.
struct RunState {
  Position position;
  /// The number of updates since the start of the run.
  int64_t updates = 0;
  Meters meters;
  /// The finished epochs, which are also the schedule's state.
  std::vector<EpochRecord> history;
  /// The epochs whose snapshots are kept, best first.
  std::vector<int> kept_epochs;
  BestModel best;
  std::vector<std::string> classes;
  /// Tells whether the training files have changed.
  std::string data_fingerprint;
  /// The model.resume that has been carried out.
  std::string applied_resume;
  Json preprocessing;
  /// The resolved config, by full key name.
  Json config;
  /// The model's spec: the values of the keys that decide how it is built and fed.
  Json model{};
  /// The task's name, and what it has fitted to the data.
  Json task{};
  /// The fingerprint of the validation files that `best` was chosen on, and the first epoch that
  /// was scored on them.
  std::string validation_fingerprint{};
  int first_ranked_epoch = 0;
  /// The training samples that were found unreadable, by index.
  std::vector<int64_t> unreadable{};
  /// The keys that the command line set.
  std::vector<std::string> overridden{};
  /// Tells other pictures under the names of validation_fingerprint. Empty before format 4.
  std::string validation_content{};
  /// The fingerprint of the training files before any were held out, which all folds share.
  std::string listed_fingerprint{};
  /// The fingerprint of the files and the weights that the probe was fitted to.
  std::string probe_inputs{};
  std::vector<FoldChoice> fold_choices{};

  /// The record of the epoch that ended right here, if one did.
  const EpochRecord* just_finished() const {
    const bool at_end =
        position.samples == 0 && !history.empty() && history.back().epoch + 1 == position.epoch;
    return at_end ? &history.back() : nullptr;
  }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunState, position, updates, meters, history, kept_epochs, best,
                                   classes, data_fingerprint, applied_resume, preprocessing, config,
                                   model, task, validation_fingerprint, first_ranked_epoch,
                                   unreadable, overridden, validation_content, listed_fingerprint,
                                   probe_inputs, fold_choices)

}  // namespace trainer
