#include "tools/init/probe_starter.h"

#include <spdlog/spdlog.h>

#include "core/processor.h"
#include "core/text.h"
#include "device/device.h"
#include "pretrained/hub_model.h"
#include "resolve/translate.h"
#include "tools/init/plan.h"

namespace trainer {
namespace {

// From here on, the larger backbone has enough to learn from, even if it takes a CPU long.
constexpr int64_t kMuchData = 20'000;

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
    const auto whole_patches = [](double pixels) {
      return kDinoPatch * std::lround(pixels / kDinoPatch);
    };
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

void announce(const Plan& plan, double enough, const std::function<double(const Plan&)>& seconds) {
  spdlog::info(
      "Chose the probe: a linear head on the frozen features of {} at {} pixels, which takes about "
      "{} here, "
      "besides the download",
      plan.backbone.name, plan.side, format_duration(seconds({plan.backbone, plan.side})));
  if (plan.blocks == 0) return;
  spdlog::info(
      "{} last {} blocks then learn for {} epochs, for about {} in all; "
      "finetune.probe=only stops before that",
      enough > 0 ? fmt::format("Unless it scores {}%, the", enough) : "The", plan.blocks,
      plan.epochs, format_duration(seconds(plan)));
}

}  // namespace

ConfigFile probe_config(const Config& config, bool may_go_on, double minutes) {
  const DataProfile data = profile_data(config);
  const at::Device device = select_device("auto", 0);
  const bool amp = !device.is_cpu() || processor().has_bfloat16;
  // An operating point needs the probe's out-of-fold outputs, where validation has few samples.
  const bool may_tune = may_go_on && config.finetune.probe != Probe::kOnly &&
                        (config.eval.normal_class.empty() || data.images >= kMuchData);
  const LabelKind labels = task_of(config).labels;
  const bool mirrors = labels != LabelKind::kNumbers;
  const int views = mirrors ? 2 : 1;
  // A shared machine's speed wavers for a second, which matters only if the plan rests on it.
  const MachineSpeed speed = measure_speed(device, amp, minutes > 0 ? 3 : 0);
  const auto seconds = [&](const Plan& plan) { return seconds_for(plan, data, speed, views); };

  Plan plan = minutes > 0
                  ? plan_for(60 * minutes, data, speed, views, may_tune)
                  : usual_plan(data, may_go_on && (speed.is_gpu || data.images >= kMuchData));
  if (!may_tune) plan.blocks = 0;
  // Whoever names a time wants it spent.
  const double enough = minutes > 0 ? 0 : enough_for(labels, data.outputs);
  announce(plan, enough, seconds);
  if (minutes > 0 && std::abs(seconds(plan) / (60 * minutes) - 1) > 1.0 / 3)
    spdlog::warn("no plan takes about {} minutes on this data, and this one is the nearest",
                 minutes);
  spdlog::info("To try afterwards: `trainer check --deep` for wrong labels and copies{}",
               minutes > 0 ? "" : "; `init --minutes N` for a longer or a shorter run");
  warn_if_out_of_reach(plan.backbone.name);

  ConfigFile file = begin_config(config, data, amp, plan.side);
  file.set("model.name", plan.backbone.name);
  file.set("model.pretrained", true);
  file.set("finetune.probe", plan.blocks > 0 ? "first" : "only",
           "only fits a head on frozen features; first then fine-tunes");
  file.set("finetune.patches", true, "finds small things; false keeps a head that timm has");
  add_frame(file, data.aspect, plan.side);
  if (plan.blocks > 0) {
    if (enough > 0)
      file.set("finetune.enough", enough, "a probe that scores this is not fine-tuned");
    file.set("finetune.last_blocks", plan.blocks, "the blocks before these stay frozen");
    file.set("finetune.trunk_noise",
             std::min(0.5, std::round(15'000 / static_cast<double>(data.images)) / 100),
             "keeps few pictures from being learned by heart");
    file.set("finetune.blend", true,
             "the probe has a share in the answer; false is quicker, and timm has it");
    file.set("solver.epochs", plan.epochs);
    file.set("data_loader.batch_size",
             std::min<int64_t>(data.images, data.images < 2000 ? 16 : 64));
    file.set("augmentation.hflip", mirrors ? 0.5 : 0, "0 if a mirror image has another label");
  }
  if (data.imbalance >= 10) file.set("loss.balanced_weights", true, data.describe_imbalance());
  return file;
}

}  // namespace trainer
