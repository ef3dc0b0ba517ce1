#include "resolve/specs.h"
#include "core/text.h"

namespace trainer {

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
  OptimizerOptions options = optimizer;
  options.undecayed = model.conventions().undecayed;
  if (layer_decay == 1 && head_lr_scale == 1) return options;
  for (const auto& [name, distance] : model.distances_from_head())
    options.lr_scales[name] =
        std::pow(layer_decay, distance) * (matches_any(name, model.heads()) ? head_lr_scale : 1);
  return options;
}

std::optional<std::string> SolverSpec::recording_obstacle(int ranks) const {
  return ranks > 1 && syncs_batch_norm ? "BN.sync_bn" : graph_obstacle;
}

bool RunSpec::is_swa_epoch(int epoch) const {
  return swa_start && epoch >= *swa_start && (epoch - *swa_start) % swa_interval == 0;
}

}  // namespace trainer
