#pragma once

#include <span>

#include "core/scores.h"

namespace trainer {

/// What the curves say, and what to do about it.
struct Diagnosis {
  std::string finding;
  std::string advice;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Diagnosis, finding, advice)

/// Whether the run overfits, was still improving, or waits for its data.
std::vector<Diagnosis> diagnose(std::span<const EpochRecord> history, const BestModel& best);

}  // namespace trainer
