#pragma once

#include <optional>

#include "checkpoint/snapshot.h"
#include "dataset/sample_list.h"
#include "models/spec.h"
#include "task/spec.h"
#include "trainer/media/image.h"

// Fitting a file's weights to a model.
namespace trainer {

struct WeightsChoice {
  /// If empty, the best snapshot is used, else the file that the config names.
  fs::path file;
  /// If unset, the EMA weights are used if the snapshot says that they scored better.
  std::optional<bool> ema;
};

struct FileWeights {
  fs::path file;
  StateDict tensors;
  /// The input size that the weights were trained on, if the file says.
  std::optional<Size> trained_size{};
  bool averaged = false;
  /// What the file has of a ProbeBlend, apart from the model's own tensors.
  StateDict probe{};
};

/// Picks the model's or the EMA weights: as `ema` says, else those that scored better.
FileWeights choose_weights(const fs::path& file, const Snapshot& snapshot,
                           std::optional<bool> ema = {});

/// `path` itself, or the weights in a folder laid out as on the hub.
fs::path weights_in(const fs::path& path);

enum class Head : uint8_t { kMustFit, kMayBeNew };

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

/// Converts [N, K] outputs from `scale` to the user's units, in float64.
at::Tensor unscale(const at::Tensor& outputs, const OutputScale& scale);

/// Returns the index of each name in `among`, or -1.
std::vector<int64_t> indices_by_name(const ClassNames& names, const ClassNames& among);

/// Throws an InputError that names the first tensor with a value that is not finite.
void require_finite(const StateDict& weights, const fs::path& file);

}  // namespace trainer
