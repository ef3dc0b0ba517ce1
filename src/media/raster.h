#pragma once

#include <opencv2/core.hpp>
#include <optional>

#include "media/decode.h"
#include "media/exif.h"

// Pictures in any format but JPEG, with their samples as they are stored.
namespace trainer {

struct Raster {
  /// The samples are grey or RGB, of any depth.
  cv::Mat colors;
  /// The alpha channel; empty if the picture is opaque.
  cv::Mat alpha{};
  /// The values of black and white, and of transparent and opaque, unless the user says otherwise.
  std::array<double, 2> range{0, 255};
  bool white_is_zero = false;
  Orientation orientation{};
  /// The value that marks a pixel without data, if the file names one.
  std::optional<double> no_data{};

  /// Takes grey, grey and alpha, RGB or RGBA.
  static Raster of_bands(const cv::Mat& bands, std::array<double, 2> range);
  Image to_image(const DecodeOptions& options) const;
};

// These readers throw InputError.

Raster read_png(std::string_view bytes, const DecodeOptions& options);

Raster read_heic(std::string_view bytes, const DecodeOptions& options);
/// Reads a TIFF; nothing if its samples are not plain grey or RGB values, as with a palette.
std::optional<Raster> read_tiff(std::string_view bytes, const DecodeOptions& options);

/// Reads any format. Unless `whole` is set, it may drop the alpha and cut the depth to 8 bits.
Raster read_raster(std::string_view bytes, const DecodeOptions& options, bool whole);

}  // namespace trainer
