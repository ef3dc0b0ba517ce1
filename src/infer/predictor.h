#pragma once

#include "infer/calibration.h"
#include "infer/forward_pass.h"
#include "loader/loader.h"
#include "models/backbone.h"
#include "pretrained/trained.h"
#include "runtime/runtime.h"
#include "task/task.h"

namespace trainer {

/// What a Predictor answers for the samples of one batch, on the host.
struct Predictions {
  /// The model's raw outputs, [N, K].
  at::Tensor logits;
  /// [N, K] in float64: the logits, or a regression's numbers in the user's units.
  at::Tensor outputs;
  /// These are [N], and each is undefined unless the weights have that part of a calibration.
  at::Tensor confidence;
  at::Tensor unknown;
  at::Tensor flagged;
};

/// A trained model with its preprocessing, its calibration and the task that reads its outputs.
/// Evaluating, predicting, embedding, teaching and exporting all start from one.
class Predictor {
 public:
  /// With Head::kMayBeNew the weights need no head, and only the features mean anything. Throws
  /// InputError.
  Predictor(const ModelSpec& spec, const TaskSpec& task, const TrainedWeights& trained,
            const Runtime& runtime, Head head = Head::kMustFit);

  Classifier& model() const { return *model_; }
  const InputSpec& input() const { return input_; }
  const Task& task() const { return *task_; }
  /// It is empty, with a warning, if the command line changed the model or its input.
  const Calibration& calibration() const { return calibration_; }

  /// One plain pass over normalised images, which a graph or an export can record. A regression's
  /// numbers come in the user's units, and in `units_type`.
  at::Tensor outputs(const at::Tensor& images, at::ScalarType units_type) const;
  /// The same for logits that have been computed.
  at::Tensor in_units(const at::Tensor& logits, at::ScalarType units_type) const;
  /// What gives the features that `unknown` judges by, if the calibration has that part.
  std::optional<Backbone> backbone() const;

  using Report = std::function<void(const HostBatch& batch, const Predictions& predictions)>;
  /// Reports on the loader's readable samples in order, and returns the others.
  std::vector<Unreadable> predict(Loader& loader, const Report& report) const;

 private:
  const Runtime& runtime_;
  std::shared_ptr<Classifier> model_;
  InputSpec input_;
  std::shared_ptr<const Task> task_;
  Calibration calibration_;
  fs::path file_;
  /// These undo the standardisation of the outputs, on the device; undefined if there is none.
  at::Tensor output_deviation_;
  at::Tensor output_mean_;
  /// Made on first use, and kept with its packed weights or its graph.

  mutable std::unique_ptr<ForwardPass> forward_;
};

}  // namespace trainer
