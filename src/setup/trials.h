#pragma once

#include <ATen/ATen.h>

#include "trainer/ops/fast_kernels.h"
#include "trainer/setup/path_check.h"

namespace trainer {

/// One use of a fast path, which can run beside LibTorch's way of doing the same.
struct Trial {
  using Results = std::vector<at::Tensor>;
  enum class Side : uint8_t {
    kFast,
    kPlain,
    /// Plain and in float32, since rounding twice would put some values across ReLU's corner.
    kExact
  };

  std::string name;
  /// Unset: the CUDA graph.
  std::optional<FastPath> path;
  double tolerance;
  /// Sets up the same operands each time, and returns the work on them. They are small and awkward,
  /// or else, for timing, have about this many values.
  std::function<std::function<Results()>(Side side, std::optional<int64_t> values)> prepare;
};

/// Those of the paths that `device` has, computing in `dtype`. Without an optimizer, only their
/// forward passes.
std::vector<Trial> trials_for(at::Device device, at::ScalarType dtype,
                              const std::optional<std::string>& optimizer);
Trial graph_trial(at::Device device);

PathCheck judge(const Trial& trial);
/// On a GPU. The least time of a few runs that are too large for its cache.
double time_trial(const Trial& trial, Trial::Side side, at::Device device);

}  // namespace trainer
