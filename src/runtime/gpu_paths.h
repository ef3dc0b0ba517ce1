#pragma once

#include "runtime/spec.h"
#include "trainer/dist/group.h"

namespace trainer {

/// Keeps each fast path only if it is right on every rank's GPU, and faster than LibTorch on rank
/// 0's. A timing is taken once for an experiment, and never under `deterministic`.
void choose_gpu_paths(ComputeSpec& compute, at::Device device, const Group& group);

/// Returns whether each fast path is on, by its name.
std::map<std::string, bool> gpu_paths_in_use();

/// Stores what timing decided in the experiment folder, where later starts find it.
void save_gpu_paths(const ComputeSpec& compute, at::Device device);

}  // namespace trainer
