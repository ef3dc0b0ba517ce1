#pragma once

#include <functional>
#include <optional>
#include <span>

#include "trainer/config/config.h"
#include "trainer/core/scores.h"
#include "trainer/dist/launch.h"

// Using trained weights.

namespace trainer {

struct WeightsChoice {
  /// Empty: the best snapshot, else the file that the config names.
  fs::path file;
  /// Unset: the average if the snapshot says that it scored better.
  std::optional<bool> ema;
};

/// Scores the weights on the val split, shared out among the ranks.
Scores evaluate_weights(Config config, const WeightsChoice& choice, const Launch& launch);

struct Prediction {
  const std::string& path;
  std::span<const float> logits;
  std::span<const float> probabilities;
  /// One for each logit; an output without a class name has its index as its name.
  const std::vector<std::string>& labels;
};

/// Reports on each image file in order; a folder stands for the images in it. Returns how many
/// files were unreadable, each of which is logged.
int64_t predict(Config config, const WeightsChoice& choice, const std::vector<std::string>& paths,
                const std::function<void(const Prediction&)>& report);

}  // namespace trainer
