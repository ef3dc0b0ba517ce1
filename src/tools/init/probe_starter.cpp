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
// From here on, the larger backbone has enough to learn from, even if it takes a CPU long.
constexpr int64_t kMuchData = 20'000;
constexpr int kPatch = 14;
constexpr int kLastBlocks = 4;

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

// A frame of the pictures' shape, with about as many patches as a square of this side.
void add_frame(ConfigFile& file, double aspect, int side) {
  constexpr double kNearlySquare = 1.4;
  if (std::max(aspect, 1 / aspect) < kNearlySquare) {
    file.set("augmentation.img_size", side);
  } else {
    const double stretch = std::sqrt(std::clamp(aspect, 1.0 / 16, 16.0));
    const auto whole_patches = [](double pixels) { return kPatch * std::lround(pixels / kPatch); };
    file.set("augmentation.input_size",
             {whole_patches(side / stretch), whole_patches(side * stretch)},
             "height and width, in the pictures' shape");
  }
  add_whole_picture(file);
}

// Little is left to gain once a probe makes under 12% of the mistakes that guessing would.
double enough_for(LabelKind labels, int64_t outputs) {
  return std::round(100 -
                    12 * (labels == LabelKind::kClass ? 1 - 1 / static_cast<double>(outputs) : 1));
}

}  // namespace

ConfigFile probe_config(const Config& config, bool may_go_on) {
  const DataProfile data = profile_data(config);
  const at::Device device = select_device("auto", 0);
  const bool amp = !device.is_cpu() || processor().has_bfloat16;
  const bool is_large = may_go_on && (!device.is_cpu() || data.images >= kMuchData);
  // An operating point needs the probe's out-of-fold outputs, where validation has few samples.
  const bool goes_on = may_go_on && config.finetune.probe != Probe::kOnly &&
                       (config.eval.normal_class.empty() || data.images >= kMuchData);
  const char* backbone = is_large ? kBaseBackbone : kSmallBackbone;
  const int size = data.short_side <= 64 ? 112 : 224;
  const int64_t epochs = std::clamp<int64_t>(100'000 / data.images, 2, 6);
  const LabelKind labels = task_of(config).labels;

  const double each =
      forward_seconds(is_large ? "vit_base_patch14_dinov2" : "vit_small_patch14_dinov2", size,
                      device, amp) +
      data.decode_seconds;
  spdlog::info(
      "Chose the probe: a linear head on the frozen features of {}, which takes about {} here, "
      "besides the download",
      backbone, format_duration(each * static_cast<double>(data.images + data.scored_images)));
  if (goes_on) {
    // In forward passes of the whole model: a third of it learns, at three passes an update.
    const double passes = 2.5 + 1.2 * static_cast<double>(epochs);
    spdlog::info(
        "Unless it scores {}%, the last {} blocks then learn for {} epochs, which takes about {}; "
        "finetune.probe=only stops before that",
        enough_for(labels, data.outputs), kLastBlocks, epochs,
        format_duration(passes * each * static_cast<double>(data.images)));
  }
  spdlog::info("To try afterwards: `trainer check --deep` for wrong labels and copies{}",
               is_large ? "" : fmt::format("; model.name={} for better features", kBaseBackbone));
  warn_if_out_of_reach(backbone);

  ConfigFile file = begin_config(config, data, amp, size);
  file.set("model.name", backbone);
  file.set("model.pretrained", true);
  file.set("finetune.probe", goes_on ? "first" : "only",
           "only fits a head on frozen features; first then fine-tunes");
  add_frame(file, data.aspect, size);
  if (goes_on) {
    file.set("finetune.enough", enough_for(labels, data.outputs),
             "a probe that scores this is not fine-tuned");
    file.set("finetune.last_blocks", kLastBlocks, "the blocks before these stay frozen");
    file.set("solver.epochs", epochs);
    file.set("data_loader.batch_size",
             std::min<int64_t>(data.images, data.images < 2000 ? 16 : 64));
    file.set("augmentation.hflip", labels == LabelKind::kNumbers ? 0 : 0.5,
             "0 if a mirror image has another label");
  }
  if (data.imbalance >= 10) file.set("loss.balanced_weights", true, data.describe_imbalance());
  return file;
}

}  // namespace trainer
