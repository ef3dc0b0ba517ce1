#pragma once

#include "trainer/config/choices.h"
#include "trainer/loss/criterion.h"

namespace trainer {

struct AsymmetricOptions {
  double gamma_negative = 4;
  double gamma_positive = 1;
  double clip = 0.05;
};

/// Each task takes what applies to it.
struct LossSpec {
  CriterionOptions criterion{};
  /// For each class. Empty: all 1.
  std::vector<double> positive_weights{};
  std::optional<AsymmetricOptions> asymmetric{};
  RegressionLoss regression = RegressionLoss::kMse;
  double huber_delta = 1;
};

}  // namespace trainer
