#pragma once

#include "pretrained/card.h"
#include "pretrained/weights.h"

// What a model's name and the places of its weights stand for.
namespace trainer {

/// Fills in what `asked` leaves open: from the card of its weights, else from the registry.
/// Downloads pretrained weights if need be, so that the result needs no hub any more.
ModelSpec complete_model(ModelSpec asked);

/// A scripted model need not be in the registry; if it is, it takes the preprocessing from there.
ModelEntry entry_of(const ModelSpec& model);

/// The file that a completed model starts from; empty for random weights.
fs::path initial_weights_file(const WeightsSpec& weights);

/// Reads the outputs from the config.json beside `weights`, in a folder laid out as on the hub.
CardOutputs outputs_beside(const fs::path& weights);

}  // namespace trainer
