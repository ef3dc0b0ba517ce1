#pragma once

#include <ATen/ATen.h>

#include "trainer/config/config.h"

namespace trainer {

struct PathCheck {
  std::string name;
  /// The largest difference from the reference, relative to the reference's largest value.
  double error = 0;
  double tolerance = 0;
  /// What was thrown, if anything.
  std::string failure{};

  bool passed() const { return failure.empty() && error <= tolerance; }
};

/// Runs each fast path that this machine has for "auto", "cpu", "cuda" or "cuda:N" beside its
/// reference, forwards and backwards.
std::vector<PathCheck> check_fast_paths(const std::string& device_name);

/// The same for the paths that `config` leaves on. Warns of each that fails, and switches it off.
void drop_faulty_paths(Config& config, at::Device device);

/// Compares the gradients of this config's model on its device with those of LibTorch's own
/// kernels on the CPU, in float32. The error is that of the tensor that is most off.
PathCheck check_model_gradients(Config config);

}  // namespace trainer
