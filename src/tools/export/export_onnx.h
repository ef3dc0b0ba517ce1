#pragma once

#include "config/config.h"
#include "pretrained/weights.h"

namespace trainer {

struct OnnxOptions {
  /// The file takes uint8 pictures of any size, and gives all of `predict`'s answers.
  bool with_preprocessing = false;
  bool int8 = false;
};

/// Writes `folder`/model.onnx and export.json, once the file has answered as `predict` does.
/// Returns the model's path. Throws InputError, or Error if the two disagree.
fs::path export_onnx(const Config& config, const WeightsChoice& choice, const fs::path& folder,
                     OnnxOptions options);

}  // namespace trainer
