#pragma once

#include "checkpoint/run_state.h"
#include "core/files.h"

namespace trainer {

/// Rewrites every result file that follows from where a run stands. One that cannot be written
/// gets a warning.
void write_results(const fs::path& folder, const RunState& state);

/// Rewrites report.html from the last epoch's snapshot, and returns its path.
fs::path rewrite_report(const fs::path& folder);

}  // namespace trainer
