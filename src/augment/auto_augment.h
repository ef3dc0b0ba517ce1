#pragma once

#include <array>
#include <span>
#include <string_view>

namespace trainer {

struct PolicyStep {
  std::string_view op;
  double probability;
  int magnitude;
};

using SubPolicy = std::array<PolicyStep, 2>;

/// The policies that AutoAugment's search found (Cubuk et al., 2019): "imagenet" and "cifar10"
/// from the paper, and "v0" from the training of EfficientNet. Empty for any other name.
std::span<const SubPolicy> searched_policy(std::string_view name);

}  // namespace trainer
