#pragma once

#include "trainer/config/config.h"

// Timing one stage of training alone. Neither writes to the experiment folder.

namespace trainer {

struct Timing {
  int64_t images = 0;
  double seconds = 0;
  double cpu_seconds = 0;
};

/// Reads, decodes, augments and mixes `images` training images, going round the data as needed.
Timing time_loader(Config config, int64_t images);

/// Runs whole updates on one loaded batch until `images` are done, after two that are not timed.
Timing time_step(Config config, int64_t images);

}  // namespace trainer
