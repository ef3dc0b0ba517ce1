#include "media/exposure.h"

#include <bit>
#include <cmath>

#include "media/raster.h"

namespace trainer {
namespace {

std::array<double, 2> extremes(const cv::Mat& samples) {
  std::array<double, 2> ends{};
  cv::minMaxIdx(samples.reshape(1), ends.data(), &ends[1]);
  return ends;
}

bool is_one_color(const Raster& raster) {
  cv::Scalar mean;
  cv::Scalar deviation;
  cv::meanStdDev(raster.colors, mean, deviation);
  return cv::norm(deviation, cv::NORM_INF) < (raster.range[1] - raster.range[0]) / 64;
}

}  // namespace

void Exposure::add(std::string_view bytes) {
  const Raster raster = read_raster(bytes, options_, /*whole=*/true);
  const auto [least, most] = extremes(raster.colors);
  if (pictures_++ == 0) {
    found_ = {least, most};
    assumed_ = raster.range;
  }
  found_ = {std::min(found_[0], least), std::max(found_[1], most)};
  assumed_ = {std::min(assumed_[0], raster.range[0]), std::max(assumed_[1], raster.range[1])};
  has_whole_numbers_ = has_whole_numbers_ && raster.range[1] > 1;
  if (raster.alpha.empty() || !is_one_color(raster)) return;
  if (const auto [clear, opaque] = extremes(raster.alpha); opaque - clear > raster.range[1] / 4)
    ++(cv::mean(raster.colors)[0] < raster.range[1] / 2 ? dark_shapes_ : light_shapes_);
}

std::optional<std::array<double, 2>> Exposure::better_range() const {
  const auto [least, most] = found_;
  if (options_.value_range || least >= most || better_background()) return std::nullopt;
  const double span = assumed_[1] - assumed_[0];
  const bool is_clipped = least < assumed_[0] - span / 4 || most > assumed_[1] + span / 4;
  // Dull photos are still photos, so 8 bits must be nearly black.
  const bool is_faint = span == 255 ? most <= 16 : most - least < span / 4;
  if (!is_clipped && !is_faint) return std::nullopt;
  if (!has_whole_numbers_ || least < 0) return std::array{std::min(least, 0.0), most};
  return std::array{0.0, std::exp2(std::bit_width(static_cast<uint64_t>(most))) - 1};
}

std::optional<Color> Exposure::better_background() const {
  if (options_.background || 2 * (dark_shapes_ + light_shapes_) <= pictures_) return std::nullopt;
  return dark_shapes_ >= light_shapes_ ? Color{255, 255, 255} : Color{};
}

}  // namespace trainer
