#include "media/input_spec.h"

#include <algorithm>

namespace trainer {
namespace {

std::array<double, 3> three_channels(const std::vector<double>& values) {
  if (values.empty()) return {};
  return {values.front(), values[values.size() / 2], values.back()};
}

}  // namespace

std::vector<int64_t> InputSpec::shape() const {
  if (frames > 0) return {channels, frames, size.height, size.width};
  return {channels, size.height, size.width};
}

Normalization InputSpec::normalization() const {
  return {three_channels(mean), three_channels(std), channels == 1};
}

Json InputSpec::preprocessing() const {
  const auto by_channel = [&](const std::vector<double>& values) {
    const std::array<double, 3> rgb = three_channels(values);
    return channels == 3 ? Json(rgb) : Json::array({(rgb[0] + rgb[1] + rgb[2]) / 3});
  };
  return {{"input_size", shape()},    {"interpolation", name_of(interpolation)},
          {"crop_pct", crop_pct},     {"crop_mode", name_of(crop_mode)},
          {"mean", by_channel(mean)}, {"std", by_channel(std)}};
}

InputSpec input_spec(const Config& config) {
  const Config::Augmentation& in = config.augmentation;
  const int side = std::max(in.img_size, 0);
  InputSpec input{.channels = config.model.in_chans,
                  .size = {side, side},
                  .frames = config.video.num_frames,
                  .crop_pct = std::max(in.crop_pct, 0.0),
                  .crop_mode = in.crop_mode,
                  .interpolation = in.interpolation,
                  .mean = in.mean,
                  .std = in.std};
  const std::vector<double>& sizes = in.input_size;
  if (sizes.empty() || (side > 0 && config.set_on_command_line("augmentation.img_size")))
    return input;
  input.size = {static_cast<int>(sizes.back()), static_cast<int>(sizes[sizes.size() - 2])};
  if (sizes.size() == 3) input.channels = static_cast<int>(sizes[0]);
  return input;
}

}  // namespace trainer
