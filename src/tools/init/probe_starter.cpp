#include "tools/init/probe_starter.h"

#include <spdlog/spdlog.h>

#include "core/processor.h"
#include "core/system.h"
#include "core/text.h"
#include "device/device.h"
#include "models/layers/fusion.h"
#include "pretrained/hub_model.h"
#include "resolve/translate.h"
#include "tools/init/data_profile.h"

namespace trainer {
namespace {

constexpr const char* kBaseBackbone = "hf-hub:facebook/dinov2-base";
// From here on, fine-tuning has enough to learn from, even if it takes a CPU long.
constexpr int64_t kMuchData = 20'000;

// Times one image's forward pass. Random weights need no download, and two blocks stand for twelve.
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
  const InferenceWeights packed(*model);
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

}  // namespace

ConfigFile probe_config(const Config& config, bool may_go_on) {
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

  const LabelKind labels = task_of(config).labels;
  ConfigFile file = begin_config(config, data, amp, size);
  file.set("model.name", backbone);
  file.set("model.pretrained", true);
  file.set("finetune.probe", goes_on ? "first" : "only",
           "only fits a head on frozen features; first then fine-tunes everything");
  file.set("augmentation.img_size", size);
  add_whole_picture(file, labels);
  if (goes_on) {
    file.set("data_loader.batch_size",
             std::min<int64_t>(data.images, data.images < 2000 ? 16 : 64));
    add_augmentation(file, labels, data.short_side <= 48, /*pretrained=*/true);
    constexpr double kRate = 1e-5;
    add_solver(file, kRate, epochs, /*warmup_epochs=*/1);
    file.set("solver.lr", kRate, "more makes this backbone forget");
    file.set("solver.warmup_lr", 0);
    file.set("solver.min_lr", 0);
  }
  if (data.imbalance >= 10) file.set("loss.balanced_weights", true, data.describe_imbalance());
  return file;
}

}  // namespace trainer
