#pragma once

#include <optional>

#include "trainer/device/state_dict.h"

namespace trainer {

struct TrainedWeights;

/// Temperature scaling and out-of-distribution detection, which a finished run keeps with its best
/// weights. Either part may be missing.
struct Calibration {
  /// Dividing the logits by this gives calibrated probabilities.
  std::optional<double> temperature{};
  /// [centres, width], each of length 1: the clusters of the training features.
  at::Tensor centres{};
  /// The distance to each centre is divided by that centre's scale.
  at::Tensor scales{};
  /// A sample that is further from its nearest centre is unknown.
  double most_distance = 0;

  /// Reads the weights' calibration; empty if the command line changes their model or its input.
  static Calibration of(const TrainedWeights& trained);
  /// Returns the tensors to save. They are never empty, so a snapshot shows that it is calibrated.
  StateDict stored() const;

  /// Clusters the training features, and sets most_distance so that 95% of `held_out` is within it.
  void summarize(const at::Tensor& training, const at::Tensor& held_out, int64_t classes);
  /// Returns the scaled cosine distance from each of [N, width] features to its nearest centre.
  at::Tensor distances(const at::Tensor& features) const;
  at::Tensor is_unknown(const at::Tensor& features) const;
  /// Returns the calibrated top-1 probability of each row of [N, K] logits.
  at::Tensor confidence(const at::Tensor& logits) const;
};

/// The temperature with the least cross-entropy, between 1/10 and 10. It is 1 if the samples are
/// too few to tell, or if none is wrong.
double fit_temperature(const at::Tensor& logits, const at::Tensor& labels);

}  // namespace trainer
