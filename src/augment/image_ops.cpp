#include "augment/image_ops.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "augment/affine.h"
#include "augment/color.h"

namespace trainer {
namespace {

// CoTNet fixes these in pixels, whatever the image's size.
constexpr double kTranslatePixels = 100;
constexpr double kCutoutPixels = 40;

int scaled(const OpCall& call, double most) { return static_cast<int>(call.level * most); }
double directed(const OpCall& call, double most) { return call.sign * call.level * most; }

template <void (*kAdjust)(Image&, double)>
void enhance(Image& image, const OpCall& call) {
  kAdjust(image, call.level * 1.8 + 0.1);
}

template <void (*kAdjust)(Image&, double)>
void enhance_increasing(Image& image, const OpCall& call) {
  kAdjust(image, std::max(0.1, 1 + directed(call, 0.9)));
}

template <void (*kAdjust)(Image&, double)>
void enhance_by(Image& image, const OpCall& call) {
  kAdjust(image, 1 + directed(call, 1));
}

void transform(Image& image, const OpCall& call, const Affine& map) {
  image = warp(image, map, call.interpolation, call.fill);
}

// The box moves inwards at the top and left edges, and includes its far edge, as CoTNet's does.
void cutout(Image& image, const OpCall& call) {
  const int half = scaled(call, kCutoutPixels);
  const auto start = [half](double place, int side) {
    return static_cast<int>(std::max(0.0, 1 + place * (side - 1) - half));
  };
  image.fill(
      {start(call.x, image.width()), start(call.y, image.height()), 2 * half + 1, 2 * half + 1},
      call.fill);
}

}  // namespace

ImageOp image_op(std::string_view name) {
  using Call = const OpCall&;
  // clang-format off
  static const std::map<std::string_view, ImageOp> ops{
      {"AutoContrast", [](Image& i, Call) { auto_contrast(i); }},
      {"Equalize", [](Image& i, Call) { equalize(i); }},
      {"Invert", [](Image& i, Call) { invert(i); }},
      {"Posterize", [](Image& i, Call c) { posterize(i, scaled(c, 4)); }},
      {"PosterizeIncreasing", [](Image& i, Call c) { posterize(i, 4 - scaled(c, 4)); }},
      {"Solarize", [](Image& i, Call c) { solarize(i, scaled(c, 256)); }},
      {"SolarizeIncreasing", [](Image& i, Call c) { solarize(i, 256 - scaled(c, 256)); }},
      {"SolarizeAdd", [](Image& i, Call c) { solarize_add(i, std::min(128, scaled(c, 110))); }},
      {"SolarizeAddUncapped", [](Image& i, Call c) { solarize_add(i, scaled(c, 110)); }},
      {"Color", enhance<adjust_saturation>},
      {"Contrast", enhance<adjust_contrast>},
      {"Brightness", enhance<adjust_brightness>},
      {"Sharpness", enhance<adjust_sharpness>},
      {"ColorIncreasing", enhance_increasing<adjust_saturation>},
      {"ContrastIncreasing", enhance_increasing<adjust_contrast>},
      {"BrightnessIncreasing", enhance_increasing<adjust_brightness>},
      {"SharpnessIncreasing", enhance_increasing<adjust_sharpness>},
      {"Rotate", [](Image& i, Call c) { transform(i, c, Affine::rotation(directed(c, 30), i.size())); }},
      {"ShearX", [](Image& i, Call c) { transform(i, c, {.xy = directed(c, 0.3)}); }},
      {"ShearY", [](Image& i, Call c) { transform(i, c, {.yx = directed(c, 0.3)}); }},
      {"TranslateX", [](Image& i, Call c) { transform(i, c, {.x0 = directed(c, kTranslatePixels)}); }},
      {"TranslateY", [](Image& i, Call c) { transform(i, c, {.y0 = directed(c, kTranslatePixels)}); }},
      {"TranslateXRel", [](Image& i, Call c) { transform(i, c, {.x0 = directed(c, 0.45) * i.width()}); }},
      {"TranslateYRel", [](Image& i, Call c) { transform(i, c, {.y0 = directed(c, 0.45) * i.height()}); }},
      {"Cutout", cutout},
      {"Identity", [](Image&, Call) {}},
      {"PosterizeOriginal", [](Image& i, Call c) { posterize(i, scaled(c, 4) + 4); }},
      // The level is the change itself.
      {"PosterizeBy", [](Image& i, Call c) { posterize(i, 8 - static_cast<int>(std::nearbyint(c.level))); }},
      {"SolarizeBy", [](Image& i, Call c) { solarize(i, static_cast<int>(std::ceil(255 - c.level))); }},
      {"ColorBy", enhance_by<adjust_saturation>},
      {"ContrastBy", enhance_by<adjust_contrast>},
      {"BrightnessBy", enhance_by<adjust_brightness>},
      {"SharpnessBy", enhance_by<adjust_sharpness>},
  };
  // clang-format on
  return ops.at(name);
}

}  // namespace trainer
