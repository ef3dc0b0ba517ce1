#pragma once

#include <functional>
#include <optional>
#include <span>

#include "trainer/config/config.h"
#include "trainer/core/scores.h"
#include "trainer/dist/launch.h"
#include "trainer/engine/trained_model.h"

// Using trained weights.

namespace trainer {

struct WeightsChoice {
  /// Empty: the best snapshot, else the file that the config names.
  fs::path file;
  /// Unset: the average if the snapshot says that it scored better.
  std::optional<bool> ema;
};

/// The weights, and their classes if anything tells them. Completes the config to match.
TrainedWeights read_chosen(Config& config, const WeightsChoice& choice);
/// A name for each of the model's outputs: its class, or else its index.
ClassNames output_labels(Config& config, ClassNames classes);

/// Scores the weights on the val split, shared out among the ranks. Writes a row for each sample to
/// `predictions`; if that is empty, only for videos, to eval-predictions.csv.
Scores evaluate_weights(Config config, const WeightsChoice& choice, const Launch& launch,
                        const fs::path& predictions);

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
