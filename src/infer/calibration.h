#pragma once

#include <optional>

#include "trainer/device/state_dict.h"

namespace trainer {

struct Setup;

/// What tells how far to trust a model's predictions. A finished run keeps it with its best
/// weights. Either part may be missing.
struct Calibration {
  /// Logits over this give probabilities that are as often right as they say.
  std::optional<double> temperature{};
  /// [centres, width], each of length 1: the clusters of the training features.
  at::Tensor centres{};
  /// What the distance to each centre is measured in.
  at::Tensor scales{};
  /// A sample that is further from its nearest centre is unknown.
  double most_distance = 0;

  /// That of the weights in use, unless the command line changes their model or its input.
  static Calibration of(const Setup& setup);
  /// Never empty, so a snapshot shows that this has been done.
  StateDict stored() const;

  /// Finds the centres, and the bar that nearly all of the held-out features pass.
  void summarize(const at::Tensor& training, const at::Tensor& held_out, int64_t classes);
  /// For [N, width] features, N values.
  at::Tensor distances(const at::Tensor& features) const;
  at::Tensor is_unknown(const at::Tensor& features) const;
  /// For [N, K] logits, the probability of the first class in each row's order.
  at::Tensor confidence(const at::Tensor& logits) const;
};

/// The temperature with the least cross-entropy, between 1/10 and 10. It is 1 if the samples are
/// too few to tell, or if none is wrong.
double fit_temperature(const at::Tensor& logits, const at::Tensor& labels);

}  // namespace trainer
