#pragma once

#include "setup/specs.h"
#include "trainer/checkpoint/snapshot.h"
#include "trainer/setup/runtime.h"
#include "trainer/setup/weights.h"

// From a completed spec to a model, and from a file's weights to that model's.
namespace trainer {

/// With fresh weights, or a scripted one with its own, ready to run.
std::shared_ptr<Classifier> build_model(const ModelSpec& spec, const Runtime& runtime);

/// How many classes the weights are for, or else the scripted model.
int count_outputs(const ModelSpec& spec, const StateDict& weights);

/// Adapts the weights to the model as the spec says, and logs each change.
StateDict fit_weights(const ModelSpec& spec, const FileWeights& weights, const Classifier& model,
                      Head head);

/// The weights in `file`, fitted to a model that is about to be trained for `task`.
StateDict initial_weights(const ModelSpec& spec, const TaskSpec& task, const fs::path& file,
                          const Classifier& model);

/// Changes the head in `weights`, whose outputs are in one scale, to give them in another. Returns
/// false, and changes nothing, if the model does not end in a plain linear layer.
bool rescale_head(const ModelSpec& spec, const Classifier& model, StateDict& weights,
                  const OutputScale& from, const OutputScale& to);

/// [N, K] outputs in that scale, in the user's units and float64.
at::Tensor unscale(const at::Tensor& outputs, const OutputScale& scale);

/// Where each name is among the others, or -1.
std::vector<int64_t> indices_by_name(const ClassNames& names, const ClassNames& among);

/// Throws InputError, which names the tensor.
void require_finite(const StateDict& weights, const fs::path& file);

}  // namespace trainer
