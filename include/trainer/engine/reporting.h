#pragma once

#include "trainer/checkpoint/run_state.h"
#include "trainer/data/dataset.h"

namespace trainer {

/// Rewrites every result file that follows from where a run stands.
void write_results(const fs::path& folder, const RunState& state);

/// Notes for the report what the best model, of `epoch`, took `dataset` for.
void note_mistakes(const fs::path& folder, int epoch, const Dataset& dataset,
                   std::span<const Guess> guesses);

/// Rewrites report.html from the last epoch's snapshot, and returns its path.
fs::path rewrite_report(const fs::path& folder);

}  // namespace trainer
