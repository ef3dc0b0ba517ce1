#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "augment/policy.h"
#include "trainer/config/choices.h"

namespace trainer {

/// In timm's notation, a deviation above this asks for magnitudes uniform in [0, m].
inline constexpr double kUniformMagnitudes = 100;

class RandAugment {
 public:
  struct Step {
    std::string_view op;
    OpCall call;
  };

  /// Reads timm's notation, such as "rand-m9-n3-mstd0.5-inc1". Throws InputError.
  RandAugment(std::string_view policy, AaFlavor flavor);

  /// The resolved flavor, which is never kAuto.
  AaFlavor flavor() const { return flavor_; }

  /// The operations that fire for one image.
  std::vector<Step> draw(const Canvas& canvas, Rng& rng) const;

 private:
  void read_setting(std::string_view setting);
  double draw_magnitude(Rng& rng) const;

  AaFlavor flavor_;
  std::vector<std::string_view> ops_;
  double magnitude_ = 10;
  double magnitude_std_ = 0;
  std::optional<double> magnitude_max_;
  std::optional<double> probability_;
  int count_ = 2;
  bool increasing_ = false;
};

}  // namespace trainer
