#include "resolve/record.h"

#include "config/keys.h"
#include "config/probe_defaults.h"
#include "core/text.h"
#include "resolve/translate.h"

namespace trainer {
namespace {

void record_model(Config& config, const ModelSpec& model) {
  config.model.num_classes = static_cast<int>(model.options.num_classes);
  config.model.plainnet_struct = model.options.zen.structure;
  config.model.plainnet_struct_txt.clear();
  config.model.initial_checkpoint = model.weights.initial_checkpoint;
  config.model.name = model.name;
  config.model.pretrained = model.weights.pretrained.value_or(false);
  config.model.pretrained_path = model.weights.pretrained_path;
  config.model.gp = model.options.pool;
  config.model.model_kwargs = model.options.arguments;
  config.model.head_init_scale = model.head_scale;
  config.video.tubelet_size = model.options.video.tubelet;

  const InputSpec& input = model.input;
  const auto [width, height] = input.size;
  Config::Augmentation& keys = config.augmentation;
  config.model.in_chans = input.channels;
  keys.img_size = width == height ? width : -1;
  keys.input_size.clear();
  if (width != height) keys.input_size = {static_cast<double>(height), static_cast<double>(width)};
  keys.crop_pct = input.crop_pct;
  keys.crop_mode = input.crop_mode;
  keys.interpolation = input.interpolation;
  keys.mean = input.mean;
  keys.std = input.std;
}

}  // namespace

Config record_of(Config keys, const Specs& specs) {
  keys.solver.lr = learning_rate(keys, specs.model.name);
  keys.augmentation.train_interpolation = train_interpolation_of(keys, specs.model.input);
  keys.loss.balanced_weights = false;
  keys.loss.class_weights = specs.solver.loss.criterion.class_weights;
  keys.loss.pos_weights = specs.solver.loss.positive_weights;
  record_model(keys, specs.model);
  for (const Key& key : all_keys()) {
    if (const Json value = key.get(keys); value.is_string() && is_url(value.get<std::string>()))
      key.set(keys, without_secrets(value.get<std::string>()), {});
  }
  return keys;
}

Config record_of(Config record, const ComputeSpec& chosen) {
  record.device = chosen.device;
  record.amp_dtype = chosen.amp_dtype;
  record.channels_last = chosen.channels_last;
  record.cuda_graph = chosen.cuda_graph;
  record.threads = chosen.threads;
  record.data_loader.workers = chosen.workers;
  record.data_loader.vbatch_size = chosen.evaluation_views;
  return record;
}

}  // namespace trainer
