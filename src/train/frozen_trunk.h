#pragma once

#include <list>
#include <unordered_map>

#include "models/split_model.h"

namespace trainer {

/// Runs a model for training with its first, frozen layers in inference form. On a CPU it can keep
/// their outputs, so that an input which comes again passes only the layers that learn.
class FrozenTrunk {
 public:
  /// Outputs beyond this are computed each time.
  static constexpr int64_t kMaxKeptBytes = int64_t{4} << 30;

  /// Null if the model has no such layers, or does more than run its layers in a row. `sample` is
  /// the shape of one input. The frozen weights must not change after the first forward().
  static std::unique_ptr<FrozenTrunk> of(Classifier& model, at::IntArrayRef sample,
                                         int64_t kept_bytes);

  FrozenTrunk(SplitModel model, int64_t kept_bytes)
      : model_(std::move(model)), keeps_(kept_bytes > 0), room_(kept_bytes) {}

  Layers layers() const { return model_.trunk(); }
  /// The frozen layers' output. Call this and forward() under autocast.
  at::Tensor outputs(const at::Tensor& images);
  /// The logits. All of an input's tokens are first shifted alike, by `noise` deviations of each
  /// channel: an augmentation that needs no other pass through the frozen layers.
  at::Tensor forward(const at::Tensor& images, double noise = 0);

  /// How many inputs have gone through the frozen layers.
  int64_t computed() const { return computed_; }

 private:
  at::Tensor compute(const at::Tensor& images);
  at::Tensor recall(const at::Tensor& image);

  SplitModel model_;
  bool keeps_;
  int64_t room_;
  std::list<InferenceWeights> packed_;
  /// By a hash of the input.
  std::unordered_map<size_t, at::Tensor> kept_;
  int64_t computed_ = 0;
};

}  // namespace trainer
