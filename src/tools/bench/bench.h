#pragma once

#include "config/config.h"

// Benchmarks of the loader, the training step and the forward pass. None writes to the experiment
// folder.

namespace trainer {

struct Timing {
  int64_t images = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  int64_t peak_memory_bytes = 0;
  /// The forward pass's multiply-accumulates; 0 for the loader, and for a scripted model.
  int64_t macs_per_image = 0;
  /// On a GPU, whether each of its fast paths was on, and whether the timed updates were replayed.
  std::map<std::string, bool> fast_paths{};
  bool replayed = false;
};

/// Reads, decodes, augments and mixes `images` training images, going round the data as needed.
/// A cache is filled beforehand.
Timing time_loader(const Config& config, int64_t images);

/// Runs whole updates on one loaded batch until `images` are done, after a few that are not timed.
Timing time_step(const Config& config, int64_t images);

/// Runs the forward pass on one batch of noise, as `predict` does, until `images` are done. The
/// model has fresh weights, and the batch is data_loader.batch_size.
Timing time_predict(const Config& config, int64_t images);

/// Leaves LibTorch only this back end of attention: "flash", "cudnn", "efficient" or "math".
void choose_attention(std::string_view name);

}  // namespace trainer
