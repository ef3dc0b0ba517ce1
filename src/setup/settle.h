#pragma once

#include "setup/data_sources.h"
#include "setup/trained.h"

// The steps of resolve(). Each gives values to keys that resolve()'s own copy of the config leaves
// open, and refuses what only the key's component can judge.
namespace trainer {

/// What needs neither a model nor data.
void settle_recipe(Config& draft);

/// The model and its input. This may download.
void settle_model(Config& draft);
/// The same, but a run that has a snapshot no longer needs the weights that it started from.
void settle_model_to_train(Config& draft);

/// What a probe needs once the model is known.
void settle_probe(Config& draft);

/// The same as settle_model() for weights that are to be used. A snapshot knows its model, input
/// and task; only the command line overrules it. Without a `file`, takes the weights that the
/// config starts from.
Trained settle_trained(Config& draft, const fs::path& file, std::optional<bool> ema);

/// The best snapshot, unless the choice or the config names another file.
fs::path chosen_file(const Config& config, const WeightsChoice& choice);

/// The classes of those weights, if anything tells them.
ClassNames classes_of(const Config& draft, const Trained& trained);

/// An output that has no class has its index for a name.
ClassNames with_index_names(ClassNames classes, int outputs);

/// Sets model.num_classes from the data if it is unset, and checks it otherwise.
void settle_outputs(Config& draft, const ClassNames& classes);

/// Turns loss.balanced_weights into the weights of each class, and checks those.
void settle_loss_weights(Config& draft, const SampleList& train);

/// The task's spec for this training data.
TaskSpec fit_task(const Config& draft, const LabelledSamples& train);

}  // namespace trainer
