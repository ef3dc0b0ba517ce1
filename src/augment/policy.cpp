#include "augment/policy.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "augment/auto_augment.h"
#include "augment/rand_augment.h"
#include "core/error.h"
#include "core/text.h"

namespace trainer {
namespace {

using Settings = std::map<std::string_view, double>;

// Overwrites `settings` with the parts of "name-m3-w4".
Settings read_settings(std::string_view text, Settings settings) {
  const std::vector<std::string_view> parts = split(text, '-');
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const std::string_view name = part.substr(0, part.find_first_of("0123456789."));
    const double value = parse_number<double>(part.substr(name.size())).value_or(NAN);
    if (!settings.contains(name) || !(value <= (name == "mstd" ? 1e9 : 100))) {
      std::string known;
      for (const auto& setting : settings) known += fmt::format(" {}", setting.first);
      throw InputError("cannot read '{}'; {} takes {}", part, parts[0],
                       known.empty() ? "no settings" : "numbers up to 100 after" + known);
    }
    settings[name] = value;
  }
  return settings;
}

double draw_level(double magnitude, double deviation, Rng& rng) {
  return std::clamp(deviation > kUniformMagnitudes ? rng.uniform(0, magnitude)
                                                   : rng.normal(magnitude, deviation),
                    0.0, 10.0) /
         10;
}

// An operation, and the level that a policy's greatest magnitude stands for.
struct Range {
  std::string_view op;
  double top = 1;
};
using Ranges = std::map<std::string_view, Range>;

// torchvision's reading of the names, for rotations of up to `degrees` and so on.
Ranges torchvision_ranges(double degrees, double shear, Range across, Range down, double factor,
                          double bits) {
  return {{"AutoContrast", {"AutoContrast"}},
          {"Equalize", {"Equalize"}},
          {"Invert", {"Invert"}},
          {"Rotate", {"Rotate", degrees / 30}},
          {"ShearX", {"ShearX", shear / 0.3}},
          {"ShearY", {"ShearY", shear / 0.3}},
          {"TranslateX", across},
          {"TranslateY", down},
          {"Color", {"ColorBy", factor}},
          {"Contrast", {"ContrastBy", factor}},
          {"Brightness", {"BrightnessBy", factor}},
          {"Sharpness", {"SharpnessBy", factor}},
          {"Posterize", {"PosterizeBy", bits}},
          {"Solarize", {"SolarizeBy", 255}}};
}

// Magnitudes run from 0 to `greatest`. A name that `ranges` lacks is timm's operation.
Policy auto_augment(std::span<const SubPolicy> table, double greatest, Ranges ranges,
                    std::string_view text) {
  const double deviation = read_settings(text, {{"mstd", 0}}).at("mstd");
  return [=, ranges = std::move(ranges)](Image& image, const Canvas& canvas, Rng& rng) {
    for (const PolicyStep& step : table[rng.below(std::ssize(table))]) {
      if (!rng.chance(step.probability)) continue;
      const Range range = ranges.contains(step.op) ? ranges.at(step.op) : Range{step.op};
      const double level = range.top * draw_level(step.magnitude * 10 / greatest, deviation, rng);
      image_op(range.op)(image, canvas.draw_call(level, rng));
    }
  };
}

Policy trivial_augment(std::string_view text) {
  read_settings(text, {});
  Ranges ranges =
      torchvision_ranges(135, 0.99, {"TranslateX", 0.32}, {"TranslateY", 0.32}, 0.99, 6);
  ranges["Invert"] = {"Identity"};
  return [ranges](Image& image, const Canvas& canvas, Rng& rng) {
    const Range& range = std::next(ranges.begin(), rng.below(std::ssize(ranges)))->second;
    image_op(range.op)(image, canvas.draw_call(range.top * rng.between(0, 30) / 30, rng));
  };
}

Policy augmix(std::string_view text) {
  static constexpr auto kRanges = std::to_array<Range>({{"AutoContrast"},
                                                        {"Equalize"},
                                                        {"Rotate"},
                                                        {"ShearX"},
                                                        {"ShearY"},
                                                        {"TranslateXRel", 0.3 / 0.45},
                                                        {"TranslateYRel", 0.3 / 0.45},
                                                        {"PosterizeIncreasing"},
                                                        {"SolarizeIncreasing"},
                                                        {"ColorIncreasing"},
                                                        {"ContrastIncreasing"},
                                                        {"BrightnessIncreasing"},
                                                        {"SharpnessIncreasing"}});
  // In timm, b picks another way to compute the same mixture.
  const Settings settings =
      read_settings(text, {{"m", 3}, {"w", 3}, {"d", 0}, {"a", 1}, {"b", 0}, {"mstd", INFINITY}});
  if (settings.at("w") < 1 || settings.at("a") <= 0)
    throw InputError("augmix needs w of at least 1, and a above 0");
  return [settings](Image& image, const Canvas& canvas, Rng& rng) {
    const double mixed_share = rng.beta(settings.at("a"));
    const std::span<uint8_t> bytes = image.bytes();
    std::vector<float> sum(bytes.size());
    const auto add = [&](const Image& part, double weight) {
      std::ranges::transform(
          sum, part.bytes(), sum.begin(),
          [w = static_cast<float>(weight)](float total, float value) { return total + w * value; });
    };
    add(image, 1 - mixed_share);
    for (const double weight :
         rng.dirichlet(settings.at("a"), static_cast<int>(settings.at("w")))) {
      Image chain = image.clone();
      for (int left = settings.at("d") >= 1 ? static_cast<int>(settings.at("d"))
                                            : rng.between(1, 3);
           left > 0; --left) {
        const Range& range = kRanges[rng.below(kRanges.size())];
        const double level = range.top * draw_level(settings.at("m"), settings.at("mstd"), rng);
        image_op(range.op)(chain, canvas.draw_call(level, rng));
      }
      add(chain, mixed_share * weight);
    }
    std::ranges::transform(sum, bytes.begin(), [](float value) {
      return static_cast<uint8_t>(std::min(value + 0.5F, 255.0F));
    });
  };
}

}  // namespace

Interpolation draw_interpolation(std::optional<Interpolation> fixed, Rng& rng) {
  return fixed.value_or(rng.chance(0.5) ? Interpolation::kBilinear : Interpolation::kBicubic);
}

OpCall Canvas::draw_call(double level, Rng& rng) const {
  return {.level = level,
          .sign = rng.chance(0.5) ? 1.0 : -1.0,
          .x = rng.uniform(),
          .y = rng.uniform(),
          .interpolation = draw_interpolation(interpolation, rng),
          .fill = fill};
}

Policy make_policy(std::string_view text, AaFlavor flavor) {
  const std::string_view name = text.substr(0, text.find('-'));
  if (name == "rand") {
    return [policy = RandAugment(text, flavor)](Image& image, const Canvas& canvas, Rng& rng) {
      for (const auto& [op, call] : policy.draw(canvas, rng)) image_op(op)(image, call);
    };
  }
  if (name == "augmix") return augmix(text);
  if (name == "trivial") return trivial_augment(text);
  if (name == "imagenet" || name == "cifar10") {
    constexpr double kShift = 150.0 / 331 / 0.45;
    return auto_augment(
        searched_policy(name), 9,
        torchvision_ranges(30, 0.3, {"TranslateXRel", kShift}, {"TranslateYRel", kShift}, 0.9, 4),
        text);
  }
  const std::map<std::string_view, std::pair<const char*, const char*>> timms{
      {"original", {"imagenet", "PosterizeOriginal"}},
      {"originalr", {"imagenet", "PosterizeIncreasing"}},
      {"v0", {"v0", "Posterize"}},
      {"v0r", {"v0", "PosterizeIncreasing"}}};
  if (!timms.contains(name)) {
    throw InputError(
        "found '{}', expected rand, augmix, trivial, original, originalr, v0, v0r, imagenet or "
        "cifar10, perhaps with settings as in rand-m9-mstd0.5",
        text);
  }
  const auto [table, posterize] = timms.at(name);
  return auto_augment(searched_policy(table), 10,
                      {{"Posterize", {posterize}}, {"TranslateY", {"TranslateYRel"}}}, text);
}

}  // namespace trainer
