#include "media/raster.h"

namespace trainer {

Raster Raster::of_bands(const cv::Mat& bands, std::array<double, 2> range) {
  Raster raster{.colors = bands, .range = range};
  if (bands.channels() % 2 == 1) return raster;
  std::vector<cv::Mat> planes;
  cv::split(bands, planes);
  raster.alpha = planes.back();
  planes.pop_back();
  raster.colors.release();
  cv::merge(planes, raster.colors);
  return raster;
}

Image Raster::to_image(const DecodeOptions& options) const {
  const auto to_bytes = [](const cv::Mat& samples, std::array<double, 2> ends) {
    const double scale = 255 / (ends[1] - ends[0]);
    cv::Mat bytes;
    if (samples.depth() == CV_8U && ends == std::array{0.0, 255.0}) return samples;
    if (samples.depth() == CV_16U && ends == std::array{0.0, 65535.0}) {
      samples.convertTo(bytes, CV_8U, 1.0 / 256, -255.0 / 512);  // the high byte
    } else {
      samples.convertTo(bytes, CV_8U, scale, -ends[0] * scale);
    }
    return bytes;
  };
  // A range for deeper samples would black out an ordinary picture.
  const std::array<double, 2> given = options.value_range.value_or(range);
  const bool suits_bytes = std::ranges::all_of(
      given, [](double end) { return end == static_cast<uint8_t>(std::clamp(end, 0.0, 255.0)); });
  const cv::Mat levels = to_bytes(colors, colors.depth() != CV_8U || suits_bytes ? given : range);
  const cv::Mat opacity = options.background && !alpha.empty() ? to_bytes(alpha, range) : cv::Mat();

  Image image({colors.cols, colors.rows});
  cv::Mat rgb(colors.rows, colors.cols, CV_8UC3, image.pixel(0, 0));
  if (levels.channels() == 1) {
    cv::merge(std::vector{levels, levels, levels}, rgb);
  } else {
    levels.copyTo(rgb);
  }
  if (white_is_zero) cv::bitwise_not(rgb, rgb);
  const Color behind = options.background.value_or(Color{});
  for (int y = 0; y < opacity.rows; ++y) {
    uint8_t* sample = image.pixel(0, y);
    for (const int share : std::span(opacity.ptr(y), opacity.cols)) {
      for (const int other : behind) {
        *sample = (*sample * share + other * (255 - share) + 127) / 255;
        ++sample;
      }
    }
  }
  return (options.exif_orientation ? orientation : Orientation{}).make_upright(std::move(image));
}

}  // namespace trainer
