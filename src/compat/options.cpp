#include "setup/loaders.h"
#include "setup/settle.h"
#include "setup/translate.h"
#include "trainer/compat/engine.h"

namespace trainer {

void complete_config(Config& config) {
  settle_recipe(config);
  settle_model(config);
}

DecodeOptions decode_options(const Config& config) { return loader_spec(config).decode; }

Size input_size(const Config& config) { return input_spec(config).size; }

Size training_size(const Config& config, int epoch) {
  return loader_spec(config).progression.size_at(epoch, input_size(config));
}

std::vector<int64_t> sample_shape(const Config& config) { return input_spec(config).shape(); }

EvalTransform eval_transform(const Config& config) { return loader_spec(config).eval; }

TrainTransform train_transform(const Config& config) { return loader_spec(config).train; }

VideoOptions video_options(const Config& config) { return video_spec(config); }

CollateOptions training_collate_options(const Config& config, at::Device device) {
  return collate_options_for(loader_spec(config), device);
}

Normalization normalization(const Config& config) { return input_spec(config).normalization(); }

ModelOptions model_options(const Config& config) { return model_spec(config).build_options(); }

BatchNormOverrides batch_norm_overrides(const Config& config, const Group& group) {
  BatchNormOverrides overrides = model_spec(config).batch_norm;
  if (config.bn.sync_bn) overrides.group = group;
  return overrides;
}

CriterionOptions criterion_options(const Config& config) {
  return solver_spec(config).loss.criterion;
}

OptimizerOptions optimizer_options(const Config& config, const Classifier& model) {
  return solver_spec(config).optimizer_for(model);
}

Schedule schedule(const Config& config, int64_t global_batch, int64_t updates_per_epoch) {
  return solver_spec(config).schedule_for(global_batch, updates_per_epoch);
}

Json preprocessing(const Config& config) { return input_spec(config).preprocessing(); }

}  // namespace trainer
