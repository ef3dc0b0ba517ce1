#pragma once

#include <string>
#include <vector>

#include "trainer/core/json.h"

namespace trainer {

/// Outputs times `deviation`, plus `mean`, are in the user's units. Both empty: as they are.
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
  /// For each class, as chosen on the validation split. Empty: 0.5.
  std::vector<double> thresholds{};
  /// Empty, or each class's longer name from the class map.
  std::vector<std::string> titles{};

  /// As snapshots and exported folders have it, which keep the classes elsewhere.
  Json stored() const;
  /// `ema` picks the thresholds of the averaged weights. Throws InputError.
  static TaskSpec from(const Json& stored, std::vector<std::string> classes, bool ema = false);
  /// Keeps thresholds where from() finds them.
  static void store_thresholds(Json& stored, const std::vector<double>& thresholds, bool ema);
};

}  // namespace trainer
