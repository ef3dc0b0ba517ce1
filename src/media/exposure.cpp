#include "media/exposure.h"

#include <algorithm>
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

// The usual marks of a pixel without data.
bool is_no_data(float value) {
  return value == -999 || value == -9999 || value == -99999 || value == -32767 || value == -32768 ||
         !(std::abs(value) < 1e30F);
}

// The ends of the samples, without hot or dead pixels: those that lie beyond the outer thousandths
// by more than all the rest spans. With `has_marks`, a single value far from all others is none.
std::array<double, 2> usual_ends(std::vector<float> samples, bool has_marks) {
  std::ranges::sort(samples);
  auto first = samples.begin();
  auto end = samples.end();
  if (has_marks) {
    const auto above = std::upper_bound(first, end, samples.front());
    const auto below = std::lower_bound(first, end, samples.back());
    const double span = above < below ? below[-1] - *above : 0;
    if (span > 0 && *above - *first > 4 * span) first = above;
    if (span > 0 && *below - below[-1] > 4 * span) end = below;
  }
  const ptrdiff_t outer = (end - first) / 1000;
  const float span = end[-1 - outer] - first[outer];
  if (span == 0) return {*first, end[-1]};
  return {*std::lower_bound(first, end, first[outer] - span),
          std::upper_bound(first, end, end[-1 - outer] + span)[-1]};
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
  constexpr size_t kSamplesOfAPicture = 1 << 15;
  cv::Mat floats;
  raster.colors.convertTo(floats, CV_32F);
  const std::span all(floats.ptr<float>(), floats.total() * floats.channels());
  // The step is no multiple of three, so that it meets every channel.
  for (size_t i = 0; i < all.size(); i += all.size() / kSamplesOfAPicture / 3 * 3 + 1) {
    if (!is_no_data(all[i]) && all[i] != static_cast<float>(raster.no_data.value_or(NAN)))
      samples_.push_back(all[i]);
  }
  if (pictures_++ == 0) assumed_ = raster.range;
  assumed_ = {std::min(assumed_[0], raster.range[0]), std::max(assumed_[1], raster.range[1])};
  has_whole_numbers_ = has_whole_numbers_ && raster.range[1] > 1;
  if (raster.alpha.empty() || !is_one_color(raster)) return;
  if (const auto [clear, opaque] = extremes(raster.alpha); opaque - clear > raster.range[1] / 4)
    ++(cv::mean(raster.colors)[0] < raster.range[1] / 2 ? dark_shapes_ : light_shapes_);
}

std::optional<std::array<double, 2>> Exposure::better_range() const {
  if (options_.value_range || samples_.empty() || better_background()) return std::nullopt;
  const double span = assumed_[1] - assumed_[0];
  const auto [least, most] = usual_ends(samples_, /*has_marks=*/span != 255);
  if (least >= most) return std::nullopt;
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
