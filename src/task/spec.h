#pragma once

#include <string>
#include <vector>

#include "core/json.h"

namespace trainer {

/// Outputs times `deviation`, plus `mean`, are in the user's units. Both are empty if unscaled.
struct OutputScale {
  std::vector<double> mean{};
  std::vector<double> deviation{};

  bool operator==(const OutputScale&) const = default;
};

/// What a model's outputs mean. It travels with the weights.
struct TaskSpec {
  std::string name = "classification";
  /// The names of the classes or targets. A classifier may have more outputs than these.
  std::vector<std::string> classes{};
  OutputScale scale{};
  /// Each class's decision threshold, chosen on the validation split. If empty, all are 0.5.
  std::vector<double> thresholds{};
  /// Empty, or each class's longer name from the class map.
  std::vector<std::string> titles{};

  /// Serialises the spec for snapshots and exports, without the classes, which they keep elsewhere.
  Json stored() const;
  /// Parses what stored() wrote. `ema` picks the EMA weights' thresholds. Throws InputError.
  static TaskSpec from(const Json& stored, std::vector<std::string> classes, bool ema = false);
  /// Writes thresholds into `stored`, where from() reads them.
  static void store_thresholds(Json& stored, const std::vector<double>& thresholds, bool ema);
};

}  // namespace trainer
