#pragma once

#include "infer/evaluator.h"
#include "resolve/resolve.h"

namespace trainer {

struct DividedData {
  Division division;
  /// The text of split.csv, on rank 0; empty if there is nothing to record.
  std::string record{};
  /// Whether the features of all splits have been computed and logged.
  bool has_features = false;
};

/// Finds the relatives among the listed samples, and divides those. Pictures are compared if any is
/// new, and if the run makes its own holdout or has a probe, whose features then help. All ranks
/// get the same division, or nothing if they are told to stop.
std::optional<DividedData> divide_data(const Listing& listing, Runtime& runtime,
                                       const std::function<bool()>& should_stop);

}  // namespace trainer
