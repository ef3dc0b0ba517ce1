#pragma once

#include "loss/criterion.h"
#include "trainer/config/choices.h"

namespace trainer {

struct AsymmetricOptions {
  double gamma_negative = 4;
  double gamma_positive = 1;
  double clip = 0.05;
};

/// The loss options of all tasks; each task reads those that apply to it.
struct LossSpec {
  CriterionOptions criterion{};
  /// The weight of each class's positives; all 1 if empty.
  std::vector<double> positive_weights{};
  std::optional<AsymmetricOptions> asymmetric{};
  RegressionLoss regression = RegressionLoss::kMse;
  double huber_delta = 1;
};

}  // namespace trainer
