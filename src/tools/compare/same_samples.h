#pragma once

#include <deque>

#include "infer/evaluator.h"
#include "resolve/resolve.h"

namespace trainer {

/// What one run makes of the samples, in the classes that all runs share out.
struct Contender {
  std::string name;
  std::shared_ptr<const Task> task{};
  /// [samples, classes], in the user's units.
  at::Tensor outputs{};
  ScoredSplit result{};
};

/// Some runs' best models, scored on the samples of a folder or table that none has trained on.
struct SameSamples {
  /// Throws InputError.
  SameSamples(const std::vector<std::string>& folders, const fs::path& data);

  /// The data's classes, and then any others that a run may answer.
  ClassNames classes;
  /// The keys of the run by which the data is read: the last of those with the most classes.
  Config keys;
  /// As the last run sees them.
  std::shared_ptr<const Dataset> samples;
  std::vector<Contender> runs;
  std::vector<std::string> remarks;
};

}  // namespace trainer
