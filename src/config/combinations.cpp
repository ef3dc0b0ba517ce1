#include "config/combinations.h"

#include <algorithm>
#include <cmath>

#include "config/keys.h"

namespace trainer {
namespace {

void refuse_together(const Config& config, const char* first, const char* second) {
  if (!config.has_default(first) && !config.has_default(second))
    config.refuse(second, "{} is set too; keep one", first);
}

void check_input(const Config& config) {
  const Config::Augmentation& input = config.augmentation;
  if (input.crop_pct > 0 && input.crop_pct < 0.05)
    config.refuse("augmentation.crop_pct", "found {}, expected at least 0.05", input.crop_pct);
  if (config.model.in_chans == 2) config.refuse("model.in_chans", "found 2, expected 1 or 3");
  const std::vector<double>& size = input.input_size;
  if (!std::ranges::all_of(size, [](double side) { return side == std::trunc(side); }) ||
      (size.size() == 3 && size[0] != 1 && size[0] != 3)) {
    config.refuse("augmentation.input_size",
                  "found {}, expected whole numbers, and 1 or 3 channels", size);
  }
  if (size.size() == 3 && size[0] != config.model.in_chans)
    refuse_together(config, "model.in_chans", "augmentation.input_size");
  if (input.img_size > 0 && config.set_on_command_line("augmentation.img_size") ==
                                config.set_on_command_line("augmentation.input_size")) {
    refuse_together(config, "augmentation.img_size", "augmentation.input_size");
  }
}

void check_augmentation(const Config& config) {
  const Config::Augmentation& in = config.augmentation;
  if (in.mixup_mode == MixMode::kHalf && config.data_loader.batch_size < 2)
    config.refuse("augmentation.mixup_mode", "half needs a batch_size of at least 2");
  if (in.mixup_partner == MixPartner::kRandom &&
      (in.mixup_mode == MixMode::kPair || in.mixup_mode == MixMode::kHalf)) {
    config.refuse("augmentation.mixup_partner", "random needs the mixup_mode batch or elem");
  }
  for (const char* key : {"loss.jsd", "BN.split_bn"}) {
    if (in.aug_splits < 2 && !config.has_default(key))
      config.refuse(key, "needs augmentation.aug_splits of at least 2");
  }
  if (in.aug_splits > 1) refuse_together(config, "augmentation.no_aug", "augmentation.aug_splits");
}

void check_solver(const Config& config) {
  const Config::Solver& solver = config.solver;
  refuse_together(config, "solver.fp16_allreduce", "solver.bf16_allreduce");
  if (!config.eval.during_training &&
      (solver.sched == ScheduleKind::kPlateau || solver.early_stop_epochs > 0)) {
    config.refuse("eval.during_training", "plateau and early stopping need each epoch's score");
  }
  if (solver.lr_base > 0) refuse_together(config, "solver.lr", "solver.lr_base");
  if (solver.decay_rate > 1 && solver.sched != ScheduleKind::kPoly)
    config.refuse("solver.decay_rate", "found {}, but only poly takes one above 1",
                  solver.decay_rate);
  if (solver.sched == ScheduleKind::kPlateau &&
      (solver.sched_on_updates || solver.warmup_steps >= 0)) {
    config.refuse("solver.sched",
                  "plateau steps by epoch; unset sched_on_updates and warmup_steps");
  }
}

void check_data(const Config& config) {
  const Config::DataLoader& data = config.data_loader;
  if (data.folds == 1) config.refuse("data_loader.folds", "found 1, expected 0 or at least 2");
  if (data.folds > 0 && data.fold >= data.folds) {
    config.refuse("data_loader.fold", "found {}, but {} folds are counted from 0 to {}", data.fold,
                  data.folds, data.folds - 1);
  }
  if (data.value_range.size() == 2 && data.value_range[0] == data.value_range[1])
    config.refuse("data_loader.value_range", "black and white are both {}", data.value_range[0]);
  // With a slash, train_split is the folder whose files' rows are for training.
  if (data.split_column.empty() && !data.train_split.ends_with('/'))
    refuse_together(config, "data_loader.label_file", "data_loader.train_split");
  for (const Key& key : all_keys()) {
    if (config.is_video() && key.rule.has(Trait::kForImages) && !config.has_default(key.name))
      config.refuse(key.name, "is for images; docs/video.md has what video does instead");
  }
}

}  // namespace

void check_combinations(const Config& config) {
  if (config.logger_name.empty() || config.logger_name.find('/') != std::string::npos) {
    config.refuse("logger_name", "found '{}', expected a file name", config.logger_name);
  }
  if (config.bn.bn_eps == 0) config.refuse("BN.bn_eps", "found 0, expected a number above 0");
  refuse_together(config, "loss.class_weights", "loss.balanced_weights");
  refuse_together(config, "loss.pos_weights", "loss.balanced_weights");
  refuse_together(config, "finetune.label_map", "finetune.reset_head");
  refuse_together(config, "model.plainnet_struct", "model.plainnet_struct_txt");
  check_input(config);
  check_augmentation(config);
  check_solver(config);
  check_data(config);
}

}  // namespace trainer
