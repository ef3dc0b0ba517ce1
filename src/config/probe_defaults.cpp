#include "config/probe_defaults.h"

#include "config/keys.h"
#include "core/text.h"

namespace trainer {

void fill_probe_defaults(Config& config) {
  if (config.finetune.probe == Probe::kUnset) return;
  Json defaults{{"loss.smoothing", "0"}};
  if (config.finetune.probe == Probe::kFirst) {
    // The usual floors of the rate are above all that a good backbone can take.
    defaults.update({{"solver.opt", "adamw"},
                     {"solver.weight_decay", "0.05"},
                     {"solver.sched", "cosine"},
                     {"solver.sched_on_updates",
                      config.solver.sched == ScheduleKind::kPlateau ? "false" : "true"},
                     {"solver.epochs", "5"},
                     {"solver.warmup_epochs", "1"},
                     {"solver.cooldown_epochs", "0"},
                     {"solver.warmup_lr", "0"},
                     {"solver.min_lr", "0"},
                     {"augmentation.scale", Json::array({"0.5", "1"})},
                     {"augmentation.color_jitter", "0.1"}});
  }
  if (config.finetune.probe == Probe::kFirst && config.finetune.last_blocks > 0) {
    // Whole pictures, which only flips change, pass the frozen blocks once.
    defaults.erase("augmentation.scale");
    const bool crops =
        config.was_given("augmentation.scale") || config.was_given("augmentation.ratio");
    defaults.update({{"solver.epochs", "6"},
                     {"solver.clip_grad", "1"},
                     {"augmentation.crop_padding", crops ? "-1" : "0"},
                     {"augmentation.color_jitter", "0"},
                     {"augmentation.train_interpolation", ""},
                     {"eval.during_training", config.solver.early_stop_epochs > 0 ||
                                                      config.solver.sched == ScheduleKind::kPlateau
                                                  ? "true"
                                                  : "false"}});
  }
  for (const auto& [name, value] : defaults.items()) {
    if (!config.was_given(name)) find_key(name)->set(config, value, {});
  }
}

double learning_rate(const Config& config, std::string_view model) {
  if (config.finetune.probe != Probe::kFirst || config.was_given("solver.lr"))
    return config.solver.lr;
  // Transformers lose what they know sooner than networks with BatchNorm, if all their blocks
  // learn.
  const bool is_delicate =
      config.finetune.last_blocks == 0 &&
      matches_any(std::string(model), {"vit_*", "deit*", "swin*", "convnext*", "videomae*"});
  const bool is_adaptive =
      !matches_any(config.solver.opt, {"*sgd*", "*nesterov", "*momentum", "*lars"});
  return (is_delicate ? 1e-5 : 1e-4) * (is_adaptive ? 1 : 10);
}

}  // namespace trainer
