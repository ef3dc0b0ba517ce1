#pragma once

#include "checkpoint/run_state.h"
#include "core/error.h"
#include "core/files.h"

namespace trainer {

class DivergedError : public Error {
 public:
  using Error::Error;
};

/// Advises how to recover. The newest snapshots are finite, but may be too ruined to resume from.
std::string way_back_from_divergence(const RunState& state, const fs::path& best_file);

}  // namespace trainer
