#pragma once

#include "setup/specs.h"
#include "trainer/dist/group.h"

namespace trainer {

/// Runs each path that is on beside its reference. Warns of each that fails, and switches it off.
void drop_faulty_paths(ComputeSpec& compute, at::Device device);

/// Keeps each fast path only if it is right on every rank's GPU, and faster than LibTorch on rank
/// 0's. A timing is taken once for an experiment, and never under `deterministic`.
void choose_gpu_paths(ComputeSpec& compute, at::Device device, const Group& group);

/// Stores the choices in the experiment folder, where later starts find them.
void save_gpu_paths(const ComputeSpec& compute, at::Device device);

}  // namespace trainer
