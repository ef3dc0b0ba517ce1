#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "augment/policy.h"
#include "media/decode.h"

namespace trainer {

/// Resizes to size / crop_pct as `mode` says, and takes the centre.
struct EvalTransform {
  Size size{224, 224};
  double crop_pct = 0.875;
  Interpolation interpolation = Interpolation::kBicubic;
  CropMode mode = CropMode::kCenter;
  /// The padding colour of the border mode; the other modes pad with black.
  Color fill{};
  /// How many views to take: the centre, its mirror image, and then the four corners likewise.
  int views = 1;

  Size resized_size(Size picture) const;
  /// The view whose corner is at (x, y) of the resized picture.
  Image window(const Image& picture, int x, int y) const;
  std::vector<Image> operator()(const LazyImage& picture) const;
};

/// The colour augmentations, applied in this order after the crop and the flips.
struct ColorChanges {
  Policy policy{};
  double jitter = 0;
  double jitter_probability = 1;
  double grayscale_probability = 0;
  double lighting = 0;

  void apply(Image& image, const Canvas& canvas, Rng& rng) const;
};

/// A random crop, flips, and colour changes.
struct TrainTransform {
  Size size{224, 224};
  std::array<double, 2> scale{0.08, 1};
  std::array<double, 2> ratio{3.0 / 4, 4.0 / 3};
  /// If set, the whole picture is fitted to `size` by `mode` instead, and shifted up to this far.
  std::optional<int> padding{};
  CropMode mode = CropMode::kCenter;
  Canvas canvas{};
  /// If unset, the crop uses the canvas's interpolation.
  std::optional<Interpolation> crop_interpolation{};
  double hflip = 0;
  double vflip = 0;
  ColorChanges colors{};
  /// How many views to make of one crop. If there are several, the first keeps its colours.
  int views = 1;
  /// If set, the views are made at this size, and then resized to `size`.
  std::optional<Size> made_at{};

  /// The transform that gives the same views from the same draws, but at another size.
  TrainTransform at_size(Size other) const;
  Rect draw_crop(Size picture, Rng& rng) const;
  std::vector<Image> operator()(const LazyImage& picture, Rng rng) const;
};

}  // namespace trainer
