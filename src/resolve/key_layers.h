#pragma once

#include "config/config.h"
#include "core/json.h"
#include "pretrained/trained.h"

// Keys come in layers: defaults, the file, what a snapshot hands down, and the command line. These
// lay one over a config, before any spec is made of it.
namespace trainer {

/// Adds the defaults that follow from other keys: those of the probe, the task, the optimizer and
/// RandAugment. Throws InputError for a recipe that cannot work.
Config with_dependent_defaults(Config keys);

/// Gives a rank of independent_training its own seed and folder.
Config for_rank(Config keys, std::optional<int> rank);

/// Lays what a weight file says of its model, input and task over the keys. Only the command line
/// overrules a snapshot.
Config with_stored_keys(Config keys, const TrainedWeights& trained);

/// Fills the keys of preprocessing that the user left open from `stored`, by their full names.
Config with_preprocessing_of(const Config& given, const Json& stored);

/// Takes what the first weights and their card decided from the record of the run that is resumed,
/// and clears the keys that name the initial weights.
Config with_earlier_model(const Config& given, const Json& earlier);

/// The state in the snapshot that training would go on from; nothing for a new run. It changes no
/// file, and leaves damaged ones for the snapshot store to report.
std::optional<RunState> earlier_state(const Config& config);
/// That state's resolved config; null for a new run.
Json earlier_config(const Config& config);

}  // namespace trainer
