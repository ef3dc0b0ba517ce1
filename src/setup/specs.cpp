#include "setup/specs.h"

namespace trainer {
namespace {

std::array<double, 3> three_channels(const std::vector<double>& values) {
  if (values.empty()) return {};
  return {values.front(), values[values.size() / 2], values.back()};
}

}  // namespace

std::optional<at::ScalarType> ComputeSpec::autocast_type() const {
  if (!amp) return std::nullopt;
  return amp_dtype == AmpDtype::kFloat16 ? at::kHalf : at::kBFloat16;
}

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

ModelOptions ModelSpec::build_options() const {
  ModelOptions all = options;
  all.channels = input.channels;
  all.input = input.size;
  all.video.frames = input.frames;
  return all;
}

Size Progression::size_at(int epoch, Size full) const {
  if (first_height == 0 || epoch >= epochs || full.height == 0) return full;
  // In steps of 8 pixels, since each new size has kernels to pick.
  const int height =
      first_height + static_cast<int>((full.height - first_height) * epoch / epochs) / 8 * 8;
  return {std::max(full.width * height / full.height, 1), height};
}

Schedule SolverSpec::schedule_for(int64_t global_batch, int64_t updates_per_epoch) const {
  Schedule result = schedule;
  result.updates_per_epoch = updates_per_epoch;
  if (rates_batch == 0) return result;
  const double ratio = static_cast<double>(global_batch) / rates_batch;
  const double scale = scales_by_root ? std::sqrt(ratio) : ratio;
  result.lr *= scale;
  if (scales_floors) {
    result.min_lr *= scale;
    result.warmup_lr *= scale;
  }
  return result;
}

OptimizerOptions SolverSpec::optimizer_for(const Classifier& model) const {
  OptimizerOptions options{optimizer.name, optimizer.momentum, optimizer.eps, optimizer.betas,
                           model.conventions().undecayed};
  if (layer_decay == 1) return options;
  for (const auto& [name, distance] : model.distances_from_head())
    options.lr_scales[name] = std::pow(layer_decay, distance);
  return options;
}

std::optional<std::string> SolverSpec::recording_obstacle(int ranks) const {
  return ranks > 1 && syncs_batch_norm ? "BN.sync_bn" : graph_obstacle;
}

bool RunSpec::is_swa_epoch(int epoch) const {
  return swa_start && epoch >= *swa_start && (epoch - *swa_start) % swa_interval == 0;
}

}  // namespace trainer
