#pragma once

#include "models/backbone.h"
#include "models/layers/fusion.h"
#include "runtime/runtime.h"
#include "runtime/step_graph.h"
#include "task/task.h"

namespace trainer {

/// What a model gives for each view of a batch's samples, in float32 and on the model's device.
struct ViewOutputs {
  /// The logits are [views, N, K].
  at::Tensor logits;
  /// The features are [views, N, width], or undefined without a backbone.
  at::Tensor features;
  bool of_videos;

  at::Tensor merged_logits(const Task& task) const {
    return logits.size(0) == 1 ? logits[0] : task.merge_views(logits, of_videos);
  }
  at::Tensor mean_features() const { return features.mean(0); }
  /// Concatenates the logits and the features, so that one copy brings both to the host.
  at::Tensor rows(const Task& task) const {
    return features.defined() ? at::cat({merged_logits(task), mean_features()}, 1)
                              : merged_logits(task);
  }
};

/// Runs a model for inference, in the runtime's precision. On a CPU its weights are packed once, so
/// they must not change while this lives. On a GPU the pass is replayed as a graph, and a batch
/// that does not fit is taken in parts.
class ForwardPass {
 public:
  ForwardPass(Classifier& model, const Runtime& runtime, std::optional<Backbone> backbone = {});

  /// Runs the model on all views of a batch, without waiting for the device.
  ViewOutputs operator()(const Batch& batch);
  int64_t feature_width() const { return backbone_ ? backbone_->width() : 0; }

 private:
  at::Tensor run_in_parts(const at::Tensor& images);
  at::Tensor run_part(const at::Tensor& images);
  /// Returns a row for each image: its logits, and then its features.
  at::Tensor compute(const at::Tensor& images);

  Classifier& model_;
  const Runtime& runtime_;
  std::optional<Backbone> backbone_;
  InferenceWeights packed_;
  StepGraph graph_;
  /// The graph is for the largest part so far. Smaller ones, such as the last, run without it.
  int64_t graph_images_ = 0;
};

}  // namespace trainer
