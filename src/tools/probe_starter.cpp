#include "tools/probe_starter.h"

#include <spdlog/spdlog.h>

#include "core/processor.h"
#include "models/layers/fusion.h"
#include "setup/hub_model.h"
#include "setup/translate.h"
#include "tools/data_profile.h"
#include "trainer/core/system.h"
#include "trainer/core/text.h"
#include "trainer/device/device.h"
#include "trainer/tools/starter.h"

namespace trainer {
namespace {

constexpr const char* kBaseBackbone = "hf-hub:facebook/dinov2-base";
// From here on, fine-tuning has enough to learn from, even if it takes a CPU long.
constexpr int64_t kMuchData = 20'000;

// Of one image's forward pass. Random weights need no download, and two blocks stand for twelve.
double forward_seconds(const char* architecture, int size, at::Device device, bool amp) {
  prepare_device(device, {.threads = usable_cores()});
  const auto model =
      find_model(architecture).build({.input = {size, size}, .arguments = {"depth=2"}});
  model->initialize(0);
  model->place(device, at::MemoryFormat::ChannelsLast);
  model->eval();
  const at::Tensor images = at::randn({device.is_cpu() ? 8 : 64, 3, size, size}, device)
                                .contiguous(at::MemoryFormat::ChannelsLast);
  const at::NoGradGuard no_grad;
  const Autocast autocast(
      device, amp ? std::optional(device.is_cpu() ? at::kBFloat16 : at::kHalf) : std::nullopt);
  InferenceWeights packed;
  const InferenceWeights::InUse in_use(packed);
  double least = INFINITY;
  for (int run = 0; run < 3; ++run) {
    const Stopwatch clock;
    model->forward(images);
    synchronize(device);
    least = std::min(least, clock.seconds());
  }
  return 6 * least / static_cast<double>(images.size(0));
}

void warn_if_out_of_reach(const char* backbone) {
  try {
    fetch_card(hub_id({.name = backbone}));
  } catch (const Error& error) {
    spdlog::warn("training will need {}: {}", backbone, error.what());
  }
}

std::string fine_tuning_lines(int64_t epochs) {
  return fmt::format(R"(
solver:
  opt: adamw
  lr: 1e-5  # more makes this backbone forget
  weight_decay: 0.05
  sched: cosine
  sched_on_updates: true
  epochs: {}
  warmup_epochs: 1
  warmup_lr: 0
  min_lr: 0
  cooldown_epochs: 0
  checkpoint_hist: 1
)",
                     epochs);
}

}  // namespace

std::string probe_config(const Config& config, bool may_go_on) {
  const DataProfile data = profile_data(config);
  const at::Device device = select_device("auto", 0);
  const bool amp = !device.is_cpu() || processor().has_bfloat16;
  const bool goes_on = may_go_on && (!device.is_cpu() || data.images >= kMuchData);
  const char* backbone = goes_on ? kBaseBackbone : kSmallBackbone;
  const int size = data.short_side <= 64 ? 112 : 224;
  const int64_t epochs = std::clamp<int64_t>(100'000 / data.images, 2, 10);

  const double each =
      forward_seconds(goes_on ? "vit_base_patch14_dinov2" : "vit_small_patch14_dinov2", size,
                      device, amp) +
      data.decode_seconds;
  const double probe_seconds = each * static_cast<double>(data.images + data.scored_images);
  spdlog::info(
      "Chose the probe: a linear head on the frozen features of {}, which takes about {} here, "
      "besides the download",
      backbone, format_duration(probe_seconds));
  if (goes_on) {
    constexpr double kPassesOfAnUpdate = 3.5;
    spdlog::info(
        "As there is {}, {} epochs of fine-tuning follow, which take about {}; finetune.probe=only "
        "stops before them",
        device.is_cpu() ? "much data" : "a GPU", epochs,
        format_duration(kPassesOfAnUpdate * each * static_cast<double>(data.images * epochs)));
  }
  spdlog::info(
      "To try afterwards: `trainer check --deep` for wrong labels and copies{}",
      goes_on
          ? ""
          : fmt::format(
                "; finetune.probe=first to fine-tune everything; model.name={} for better features",
                kBaseBackbone));
  warn_if_out_of_reach(backbone);

  const LabelKind labels = data_spec(config).table.kind;
  const int64_t batch = std::min<int64_t>(data.images, data.images < 2000 ? 16 : 64);
  return fmt::format(
      R"(# `trainer check --folder .` tries this out, and `trainer keys` lists every key.
task: {task}
seed: 1
amp: {amp}  # mixed precision, which pays on a GPU and on a CPU with bfloat16

data_loader:
{data}{loader}
model:
  name: {backbone}
  pretrained: true

finetune:
  probe: {probe}  # only fits a head on frozen features; first then fine-tunes everything

augmentation:
  img_size: {size}
{augmentation}{rest})",
      fmt::arg("task", config.task), fmt::arg("amp", amp), fmt::arg("data", data_lines(config)),
      fmt::arg("loader", data.pixel_lines + shrink_line(data, size) +
                             (goes_on ? fmt::format("  batch_size: {}\n", batch) : "")),
      fmt::arg("backbone", backbone), fmt::arg("probe", goes_on ? "first" : "only"),
      fmt::arg("size", size),
      fmt::arg("augmentation",
               goes_on ? augmentation_lines(labels, data.short_side <= 48, /*pretrained=*/true)
                       : whole_picture_lines(labels)),
      fmt::arg("rest", (goes_on ? fine_tuning_lines(epochs) : "") +
                           (data.imbalance >= 10
                                ? fmt::format("\nloss:\n  balanced_weights: true  # the largest "
                                              "class is {:.0f} times the smallest\n",
                                              data.imbalance)
                                : "")));
}

}  // namespace trainer
