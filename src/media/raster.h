#pragma once

#include <opencv2/core.hpp>
#include <optional>

#include "trainer/media/decode.h"
#include "trainer/media/exif.h"

// Pictures in any format but JPEG, with their samples as they are stored.
namespace trainer {

struct Raster {
  /// Grey or RGB, of any depth.
  cv::Mat colors;
  /// Empty if it is opaque.
  cv::Mat alpha{};
  /// The values of black and white, and of transparent and opaque, unless the user says otherwise.
  std::array<double, 2> range{0, 255};
  bool white_is_zero = false;
  Orientation orientation{};

  /// Takes grey, grey and alpha, RGB or RGBA.
  static Raster of_bands(const cv::Mat& bands, std::array<double, 2> range);
  Image to_image(const DecodeOptions& options) const;
};

// These throw InputError.

Raster read_png(std::string_view bytes, const DecodeOptions& options);

/// Nothing for the kinds whose samples are no plain grey or RGB values, such as a palette's.
std::optional<Raster> read_tiff(std::string_view bytes, const DecodeOptions& options);

/// Any format. The alpha may be left out, and the depth cut to 8 bits, unless `whole` is set.
Raster read_raster(std::string_view bytes, const DecodeOptions& options, bool whole);

}  // namespace trainer
