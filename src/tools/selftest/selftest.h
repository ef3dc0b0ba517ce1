#pragma once

#include "config/config.h"
#include "runtime/trials.h"

namespace trainer {

/// Runs each fast path that this machine has for "auto", "cpu", "cuda" or "cuda:N" beside its
/// reference, forwards and backwards.
std::vector<PathCheck> check_fast_paths(const std::string& device_name);

/// Compares the gradients of this config's model on its device with those of LibTorch's own kernels
/// on the CPU, in float32. With `amp` on a GPU, it also checks them in mixed precision, both run
/// directly and replayed as a graph. Each error is that of the tensor that is most off.
std::vector<PathCheck> check_model_gradients(const Config& config);

}  // namespace trainer
