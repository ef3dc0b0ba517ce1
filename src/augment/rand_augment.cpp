#include "augment/rand_augment.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/text.h"

namespace trainer {
namespace {

std::vector<std::string_view> ops_of(AaFlavor flavor, bool increasing) {
  std::vector<std::string_view> ops{"AutoContrast", "Equalize", "Invert",
                                    "Rotate",       "ShearX",   "ShearY"};
  ops.reserve(16);  // also spares a false warning from g++ 12
  if (flavor == AaFlavor::kCotnet) {
    ops.insert(ops.end(), {"SolarizeAddUncapped", "TranslateX", "TranslateY", "Cutout"});
  } else {
    ops.insert(ops.end(), {"SolarizeAdd", "TranslateXRel", "TranslateYRel"});
  }
  if (increasing && flavor == AaFlavor::kTimm) {
    ops.insert(ops.end(), {"PosterizeIncreasing", "SolarizeIncreasing", "ColorIncreasing",
                           "ContrastIncreasing", "BrightnessIncreasing", "SharpnessIncreasing"});
  } else {
    ops.insert(ops.end(),
               {"Posterize", "Solarize", "Color", "Contrast", "Brightness", "Sharpness"});
  }
  return ops;
}

}  // namespace

RandAugment::RandAugment(std::string_view policy, AaFlavor flavor) : flavor_(flavor) {
  const std::vector<std::string_view> parts = split(policy, '-');

  for (const std::string_view setting : std::span(parts).subspan(1)) read_setting(setting);
  if (flavor_ == AaFlavor::kAuto) {
    flavor_ = magnitude_ > 10 && !magnitude_max_ ? AaFlavor::kCotnet : AaFlavor::kTimm;
  }
  ops_ = ops_of(flavor_, increasing_);
}

void RandAugment::read_setting(std::string_view setting) {
  const std::string_view name = setting.substr(0, setting.find_first_of("0123456789."));
  const double value = parse_number<double>(setting.substr(name.size())).value_or(NAN);
  if (name == "m" && value <= 100) {
    magnitude_ = value;
  } else if (name == "mmax" && value > 0 && value <= 100) {
    magnitude_max_ = value;
  } else if (name == "mstd" && value >= 0) {
    magnitude_std_ = value;
  } else if (name == "n" && value <= 100 && value == std::trunc(value)) {
    count_ = static_cast<int>(value);
  } else if (name == "p" && value <= 1) {
    probability_ = value;
  } else if (name == "inc" && value >= 0) {
    increasing_ = value != 0;
  } else {
    throw InputError(
        "cannot read '{}'; the settings are m, mmax and n (each up to 100), mstd, "
        "p (up to 1) and inc, each followed by a number",
        setting);
  }
}

double RandAugment::draw_magnitude(Rng& rng) const {
  const double magnitude = magnitude_std_ > kUniformMagnitudes
                               ? rng.uniform(0, magnitude_)
                               : rng.normal(magnitude_, magnitude_std_);
  return std::clamp(magnitude, 0.0,
                    magnitude_max_.value_or(flavor_ == AaFlavor::kCotnet ? 15 : 10));
}

std::vector<RandAugment::Step> RandAugment::draw(const Canvas& canvas, Rng& rng) const {
  std::vector<Step> steps;
  for (int i = 0; i < count_; ++i) {
    const std::string_view op = ops_[rng.below(std::ssize(ops_))];
    // CoTNet draws the probability from U(0.2, 0.8) each time, which comes to the same 0.5.
    if (!rng.chance(probability_.value_or(0.5))) continue;
    steps.push_back({op, canvas.draw_call(draw_magnitude(rng) / 10, rng)});
  }
  return steps;
}

}  // namespace trainer
