#pragma once

#include "train/run.h"

// The stages of a run, in their order. Each does nothing if the config has no use for it or its
// work is done, so a resumed run goes through all of them. One that is told to stop sets
// Run::stop_signal.
namespace trainer {

/// Fits the head to frozen features, as epoch 0.
void probe_stage(Run& run);
/// Takes the updates of all epochs, and scores each. If it is told to stop, it saves a recovery
/// snapshot.
void tune_stage(Run& run);
/// Scores the stochastic weight average, and writes it as a snapshot of its own.
void swa_stage(Run& run);
/// Stores the best weights' calibration with them, and adds heat maps to the report.
void calibrate_stage(Run& run);

/// Scores the best weights on the test split, into test.json, predictions.csv and views.csv.
void test_stage(Run& run);
/// Puts a student beside the teacher whose outputs it kept, in distill.json.
void teacher_stage(Run& run);

}  // namespace trainer
