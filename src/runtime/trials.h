#pragma once

#include <ATen/ATen.h>
#include <string>

#include "ops/fast_kernels.h"

namespace trainer {

/// How a fast path did beside its reference.
struct PathCheck {
  std::string name;
  /// The largest difference from the reference, relative to the reference's largest value.
  double error = 0;
  double tolerance = 0;
  /// What was thrown, if anything.
  std::string failure{};
  /// Whether the failure was out of memory, which says nothing about the path.
  bool lacked_memory = false;

  bool passed() const { return failure.empty() && error <= tolerance; }
};

/// One use of a fast path, which can run beside LibTorch's way of doing the same.
struct Trial {
  using Results = std::vector<at::Tensor>;
  enum class Side : uint8_t {
    kFast,
    kPlain,
    /// LibTorch in float32, since rounding twice would put some values across ReLU's corner.
    kExact
  };

  std::string name;
  /// The path under test; unset for the trial of the CUDA graph.
  std::optional<FastPath> path;
  double tolerance;
  /// Sets up the same operands each time, and returns the work on them. They are small and awkward,
  /// or else, for timing, have about this many values.
  std::function<std::function<Results()>(Side side, std::optional<int64_t> values)> prepare;
};

/// Lists the trials of the paths that `device` has, in `dtype`. Without an optimizer, they run only
/// forward passes.
std::vector<Trial> trials_for(at::Device device, at::ScalarType dtype,
                              const std::optional<std::string>& optimizer);
Trial graph_trial(at::Device device);

PathCheck check_against_reference(const Trial& trial);
/// Returns the fastest of a few runs on a GPU, with operands too large for its cache.
double time_trial(const Trial& trial, Trial::Side side, at::Device device);

}  // namespace trainer
