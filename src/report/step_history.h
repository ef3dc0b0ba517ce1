#pragma once

#include <fstream>

#include "core/files.h"
#include "core/json.h"

// steps.csv: the loss, gradient norm and learning rate of the update at each log step.
namespace trainer {

class StepHistory {
 public:
  StepHistory(fs::path folder, int64_t first_update)
      : folder_(std::move(folder)), first_update_(first_update) {}

  /// The first call drops the rows that an earlier launch wrote from `first_update` on.
  void add(int64_t update, const Json& scalars);

 private:
  fs::path folder_;
  int64_t first_update_;
  std::ofstream file_;
};

/// [update, loss, gradient norm, learning rate] up to `last_update`. Of a long run, a few hundred
/// means of neighbouring rows.
Json step_curves(const fs::path& folder, int64_t last_update);

}  // namespace trainer
