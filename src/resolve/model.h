#pragma once

#include "models/spec.h"
#include "pretrained/trained.h"

namespace trainer {

struct ResolvedModel {
  /// The config, overlaid with any keys from the weights or the resumed run.
  Config keys;
  /// The spec is complete, but num_classes is 0 if only the data can tell it.
  ModelSpec spec;
};

/// If trainer made the initial weights, their preprocessing fills the keys that are left open.
Config with_inherited_preprocessing(const Config& keys);

/// Completes what the keys ask for from the weights' card and the registry. This may download.
ModelSpec resolve_model(const Config& keys);

/// Like resolve_model(), but a run that has a snapshot does not need the weights that it started
/// from.
ResolvedModel resolve_model_to_train(const Config& keys);

/// Opens the chosen weights: else the best snapshot, else those that the config starts from.
/// Returns them with the model that they are for.
std::pair<ResolvedModel, TrainedWeights> resolve_trained_model(const Config& config,
                                                               const WeightsChoice& choice);

}  // namespace trainer
