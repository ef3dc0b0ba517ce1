#pragma once

#include "trainer/checkpoint/run_state.h"
#include "trainer/core/error.h"
#include "trainer/core/files.h"

namespace trainer {

class DivergedError : public Error {
 public:
  using Error::Error;
};

/// How to go on. The newest snapshots are finite, but may be too ruined to resume from.
std::string way_back_from_divergence(const RunState& state, const fs::path& best_file);

}  // namespace trainer
