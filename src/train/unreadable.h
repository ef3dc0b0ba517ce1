#pragma once

#include "train/run.h"

// data_loader.max_unreadable is for the whole run: all its ranks, and all its launches.
namespace trainer {

/// Retries the training samples that the snapshot lists as unreadable, and counts those that fail.
void recall_unreadable(Run& run);

/// Gathers all ranks' unreadable samples into the run's state. Every rank must call it.
void pool_unreadable(Run& run);

}  // namespace trainer
