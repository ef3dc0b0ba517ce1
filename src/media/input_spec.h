#pragma once

#include <array>
#include <vector>

#include "config/config.h"
#include "core/json.h"
#include "trainer/media/image.h"

namespace trainer {

struct Normalization {
  std::array<double, 3> mean{0.485, 0.456, 0.406};
  std::array<double, 3> std{0.229, 0.224, 0.225};
  /// Whether the input is one luma channel, normalised with the averages of `mean` and `std`.
  bool grey = false;
};

/// How pixels become a model's input. What is zero, empty or unset is yet to come from the
/// weights' card or the model.
struct InputSpec {
  int channels = 0;
  Size size{};
  /// The number of frames in a clip; 0 for images.
  int frames = 0;
  double crop_pct = 0;
  CropMode crop_mode = CropMode::kUnset;
  EvalInterpolation interpolation = EvalInterpolation::kUnset;
  std::vector<double> mean{};
  std::vector<double> std{};

  /// The shape of one input, without the batch dimension.
  std::vector<int64_t> shape() const;
  Normalization normalization() const;
  /// Describes the preprocessing under the names of timm's pretrained_cfg.
  Json preprocessing() const;
};

/// The input as the config gives it, which may leave parts unset.
InputSpec input_spec(const Config& config);

/// The shares of red, green and blue in the input of a model with one channel.
inline constexpr std::array kLuma{0.299F, 0.587F, 0.114F};

}  // namespace trainer
