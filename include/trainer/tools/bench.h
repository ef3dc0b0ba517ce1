#pragma once

#include "trainer/config/config.h"

// Timing one stage of training alone. Neither writes to the experiment folder.

namespace trainer {

struct Timing {
  int64_t images = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  int64_t peak_memory_bytes = 0;
  /// Of the forward pass; 0 for the loader, and for a scripted model.
  int64_t macs_per_image = 0;
};

/// Reads, decodes, augments and mixes `images` training images, going round the data as needed.
/// A cache is filled beforehand.
Timing time_loader(const Config& config, int64_t images);

/// Runs whole updates on one loaded batch until `images` are done, after a few that are not timed.
Timing time_step(const Config& config, int64_t images);

}  // namespace trainer
