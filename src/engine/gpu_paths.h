#pragma once

#include "trainer/config/config.h"
#include "trainer/dist/group.h"

namespace trainer {

/// Keeps each fast path only if it is right on every rank's GPU, and faster than LibTorch on rank
/// 0's. A timing is taken once for an experiment, and never under `deterministic`.
void choose_gpu_paths(Config& config, at::Device device, const Group& group);

/// Stores the choices in the experiment folder, where later starts find them.
void save_gpu_paths(const Config& config, at::Device device);

}  // namespace trainer
