#pragma once

#include <optional>

#include "task/operating_point.h"
#include "task/reliability.h"
#include "trainer/device/state_dict.h"

namespace trainer {

/// What a finished run keeps with its best weights, so that their answers can be acted on. Any part
/// may be missing.
struct Calibration {
  /// The softmax of logits / temperature + offsets gives calibrated probabilities.
  std::optional<double> temperature{};
  at::Tensor offsets{};
  /// [exemplars, width]: features of training samples.
  at::Tensor centres{};
  /// If above 0, the features are those before that many last blocks; see Backbone::if_any().
  int last_blocks = 0;
  /// In a snapshot of format 3, the distance to each centre is divided by that centre's scale.
  at::Tensor scales{};
  /// A sample that is further from its nearest centre is unknown.
  double most_distance = 0;
  std::optional<OperatingPoint> operating_point{};
  /// The fingerprint of the data and the keys that it was fitted with.
  int64_t made_from = 0;

  static Calibration from(const StateDict& stored);
  /// Returns the tensors to save. They are never empty, so a snapshot shows that it is calibrated.
  StateDict stored() const;

  /// Fits the temperature and the offsets. `class_weights` says how much more training counted each
  /// class than it occurs, or is empty.
  void fit_confidence(const LabelledOutputs& held_out, std::span<const double> class_weights);
  /// Returns the calibrated probability of each row's top class, for [N, K] logits.
  at::Tensor confidence(const at::Tensor& logits) const;
  std::vector<Outcome> outcomes(const LabelledOutputs& outputs) const;

  /// Keeps the `training` features, and sets most_distance so that about 96% of fresh pictures are
  /// within it. The `groups` are those of `training`, and `is_frozen` says that the backbone never
  /// learned from it.
  void fit_unknown(const at::Tensor& training, std::span<const int32_t> groups,
                   const at::Tensor& held_out, bool is_frozen);
  /// Takes [N, width] features.
  at::Tensor is_unknown(const at::Tensor& features) const;
};

}  // namespace trainer
