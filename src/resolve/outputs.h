#pragma once

#include "dataset/labels.h"
#include "loss/spec.h"
#include "pretrained/trained.h"

// What a model's outputs stand for, as far as the data decides it.
namespace trainer {

/// The classes of trained weights: their own, the class map's, or the training data's. Empty if
/// nothing tells them.
ClassNames classes_of(const Config& keys, const ModelSpec& model, const TrainedWeights& trained);

/// Gives each output that has no class its index for a name.
ClassNames with_index_names(ClassNames classes, int64_t outputs);

/// How many outputs a model has for these classes. `given` is 0 if it is open. Throws InputError if
/// they do not fit.
int64_t output_count(const Config& keys, int64_t given, const ClassNames& classes);

/// Adds the weights that loss.balanced_weights stands for, and checks that each output has one.
LossSpec weighted_loss(const Config& keys, LossSpec loss, const SampleList& train, int outputs);

/// The task's spec for this training data. Regression gets each target's mean and deviation.
TaskSpec fit_task(const Config& keys, const ClassNames& classes, const SampleList& train);

}  // namespace trainer
