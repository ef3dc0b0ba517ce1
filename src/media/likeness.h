#pragma once

#include <array>
#include <vector>

#include "trainer/media/image.h"

namespace trainer {

/// A picture in grey, squashed into a small square. That is all that likeness() looks at.
struct Thumbnail {
  static constexpr int kSide = 96;

  Thumbnail() = default;
  explicit Thumbnail(const Image& picture);

  /// Resamples the greys to a square of this side.
  std::vector<float> greys_at(int side) const;

  std::array<uint8_t, size_t{kSide} * kSide> greys{};
  /// The picture's width over its height.
  float aspect = 1;
};

/// How much of each side a crop must keep to be found. Looking for small ones takes ten times as
/// long.
enum class Crops : uint8_t { kThreeQuarters, kHalf };

/// How well the edges of two pictures correlate, up to 1, where one is best laid over the other. It
/// is 0 if even their outlines differ. Either may be cropped, resized, stretched, recompressed,
/// mirrored, turned by right angles, or tilted by up to about 25 degrees.
double likeness(const Thumbnail& first, const Thumbnail& second, Crops crops = Crops::kHalf);

}  // namespace trainer
