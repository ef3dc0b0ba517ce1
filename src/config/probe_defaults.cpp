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
  for (const auto& [name, value] : defaults.items()) {
    if (!config.was_given(name)) find_key(name)->set(config, value, {});
  }
}

double learning_rate(const Config& config, std::string_view model) {
  if (config.finetune.probe != Probe::kFirst || config.was_given("solver.lr"))
    return config.solver.lr;
  // Transformers lose what they know sooner than networks with BatchNorm.
  const bool is_delicate =
      matches_any(std::string(model), {"vit_*", "deit*", "swin*", "convnext*", "videomae*"});
  const bool is_adaptive =
      !matches_any(config.solver.opt, {"*sgd*", "*nesterov", "*momentum", "*lars"});
  return (is_delicate ? 1e-5 : 1e-4) * (is_adaptive ? 1 : 10);
}

}  // namespace trainer
