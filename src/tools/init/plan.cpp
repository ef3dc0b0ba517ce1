#include "tools/init/plan.h"

#include <torch/csrc/autograd/autograd.h>

#include "core/system.h"
#include "device/device.h"
#include "models/layers/fusion.h"
#include "train/frozen_trunk.h"
#include "trainer/models/registry.h"

namespace trainer {
namespace {

double tokens_at(int side) { return 1 + std::pow(side / kDinoPatch, 2); }

double block_macs(const PlannedBackbone& backbone, int side) {
  return tokens_at(side) * backbone.width * (12.0 * backbone.width + 2 * tokens_at(side));
}

// Larger inputs show tiny pictures no better.
int usual_side(const DataProfile& data) { return data.short_side <= 64 ? 112 : 224; }

// From the quickest plan to the best, in steps that take about a third longer each.
std::vector<Plan> ladder_of(const DataProfile& data, bool is_gpu, bool may_tune) {
  const PlannedBackbone first = is_gpu ? kBaseDino : kSmallDino;
  const int side = usual_side(data);
  const double own_side = data.short_side * std::sqrt(std::max(data.aspect, 1 / data.aspect));
  const int largest = std::clamp(static_cast<int>(1.5 * own_side) / 56 * 56, 224, 448);
  // Beyond this, a larger backbone is the better use of the time.
  const int most_for_small = std::min(largest, 336);
  const int blocks = may_tune ? 4 : 0;
  const int epochs = may_tune ? 8 : 0;
  std::vector<Plan> ladder;
  const auto grow = [&](const PlannedBackbone& backbone, int from, int to) {
    for (int one = from; one <= to; one += 28) ladder.push_back({backbone, one, blocks, epochs});
  };
  for (int one = 56; one <= (may_tune ? 3 * side / 2 : side); one += one < 112 ? 14 : 28)
    ladder.push_back({first, one});
  if (may_tune) {
    for (const auto& [few_blocks, few_epochs] : {std::pair{2, 2}, {3, 3}, {4, 4}, {4, 6}})
      ladder.push_back({first, side, few_blocks, few_epochs});
  }
  if (!is_gpu) grow(kSmallDino, side, most_for_small);
  grow(kBaseDino, is_gpu ? side : most_for_small * 2 / 3 / 28 * 28, largest);
  grow(kLargeDino, largest * 2 / 3 / 28 * 28, largest);
  if (may_tune) ladder.push_back({kLargeDino, largest, 6, 15});
  return ladder;
}

}  // namespace

MachineSpeed measure_speed(at::Device device, bool amp, double least_seconds) {
  constexpr int kTimedSide = 224;
  constexpr int kBlocks = 2;
  prepare_device(device, {.threads = usable_cores()});
  const PlannedBackbone backbone = device.is_cpu() ? kSmallDino : kBaseDino;
  const auto model = find_model(backbone.architecture)
                         .build({.input = {kTimedSide, kTimedSide},
                                 .arguments = {fmt::format("depth={}", kBlocks)}});
  model->initialize(0);
  model->place(device, at::MemoryFormat::ChannelsLast);
  const at::Tensor images = at::randn({device.is_cpu() ? 8 : 64, 3, kTimedSide, kTimedSide}, device)
                                .contiguous(at::MemoryFormat::ChannelsLast);
  const auto forward = [&] {
    const Autocast autocast(
        device, amp ? std::optional(device.is_cpu() ? at::kBFloat16 : at::kHalf) : std::nullopt);
    return model->forward(images);
  };
  const auto seconds_for_each = [&](const auto& work) {
    std::vector<double> times;
    for (const Stopwatch total; times.size() < 5 || total.seconds() < least_seconds / 2;) {
      const Stopwatch clock;
      work();
      synchronize(device);
      times.push_back(clock.seconds());
    }
    std::ranges::sort(times);
    return times[times.size() / 2] / static_cast<double>(kBlocks * images.size(0)) /
           block_macs(backbone, kTimedSide);
  };
  const double learning =
      seconds_for_each([&] { torch::autograd::grad({forward().sum()}, model->parameters()); });
  model->eval();
  const at::NoGradGuard no_grad;
  const InferenceWeights packed(*model);
  return {seconds_for_each(forward), learning, !device.is_cpu()};
}

double seconds_for(const Plan& plan, const DataProfile& data, const MachineSpeed& speed,
                   int views) {
  constexpr double kStartSeconds = 4;
  // Comparing the pictures and fitting the head.
  constexpr double kSecondsForEachImage = 0.006;
  constexpr double kPassesForHeatMaps = 80;
  const double macs = block_macs(plan.backbone, plan.side);
  const auto images = static_cast<double>(data.images);
  const auto scored = static_cast<double>(data.scored_images);
  const double depth = plan.backbone.depth;
  // In passes of one picture through one block.
  double inferred = depth * (images + scored + kPassesForHeatMaps);
  double decoded = 2 * (images + scored);
  double learned = 0;
  if (plan.blocks > 0) {
    const double trunk_bytes = 4 * tokens_at(plan.side) * plan.backbone.width * images * views;
    const double kept = speed.is_gpu ? 0 : std::min(1.0, FrozenTrunk::kMaxKeptBytes / trunk_bytes);
    const double trunk_passes = kept * std::min(views, plan.epochs) + (1 - kept) * plan.epochs;
    inferred +=
        (depth - plan.blocks) * (images * trunk_passes + (1 - kept) * std::min(images, 1000.0)) +
        2 * (depth + plan.blocks) * scored;
    learned = images * plan.blocks * plan.epochs;
    decoded += images * (plan.epochs + 1) + 2 * scored;
  }
  const double computing = macs * (inferred * speed.inference + learned * speed.learning);
  const double decoding = decoded * data.decode_seconds;
  return kStartSeconds + kSecondsForEachImage * std::min(images, 20'000.0) +
         (speed.is_gpu ? std::max(computing, decoding) : computing + decoding);
}

Plan usual_plan(const DataProfile& data, bool is_large) {
  return {is_large ? kBaseDino : kSmallDino, usual_side(data), 4,
          static_cast<int>(std::clamp<int64_t>(100'000 / data.images, 2, 6))};
}

Plan plan_for(double seconds, const DataProfile& data, const MachineSpeed& speed, int views,
              bool may_tune) {
  return std::ranges::min(ladder_of(data, speed.is_gpu, may_tune), {}, [&](const Plan& plan) {
    return std::abs(std::log(seconds_for(plan, data, speed, views) / seconds));
  });
}

}  // namespace trainer
