#pragma once

#include "trainer/train/experiment.h"

// data_loader.max_unreadable is for the whole run: all its ranks, and all its launches.
namespace trainer {

/// Takes over those of the snapshot's unreadable training samples that still are.
void recall_unreadable(Experiment& run);

/// Puts those that any rank has met into the run's state. Every rank must call it.
void pool_unreadable(Experiment& run);

}  // namespace trainer
