#pragma once

#include "models/backbone.h"
#include "train/run.h"

namespace trainer {

struct FittedProbe {
  /// On rank 0.
  LinearHead head;
  Meters meters;
};

/// Fits a head to the features of the learner's model, and sets Run::out_of_fold. All ranks must
/// call it. Returns nothing if it is told to stop.
std::optional<FittedProbe> fit_probe(Run& run, std::string_view features_title);

/// The training samples as evaluation sees them, without a cache.
Loader plain_training_loader(Run& run);

}  // namespace trainer
