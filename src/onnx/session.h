#pragma once

#include <ATen/ATen.h>

#include "core/files.h"

namespace trainer::onnx {

/// Whether this build has ONNX Runtime. Without it, no Session can be made.
bool can_run();

/// A model with one input in ONNX Runtime, on the CPU. Its calls throw Error.
class Session {
 public:
  static Session of_file(const fs::path& file, int threads);
  static Session of_bytes(std::string_view model, int threads);

  /// The outputs by name.
  using Outputs = std::map<std::string, at::Tensor>;
  std::function<Outputs(const at::Tensor& input)> run;

  /// The median time of a run, after the first.
  double milliseconds(const at::Tensor& input) const;
  /// How many times as fast as `other` it runs. The two take turns, so that a busy machine slows
  /// both.
  double speed_over(const Session& other, const at::Tensor& input) const;
};

}  // namespace trainer::onnx
