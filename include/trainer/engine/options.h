#pragma once

#include "trainer/augment/transform.h"
#include "trainer/config/config.h"
#include "trainer/core/json.h"
#include "trainer/data/collate.h"
#include "trainer/data/video_dataset.h"
#include "trainer/loss/criterion.h"
#include "trainer/models/registry.h"
#include "trainer/optim/optimizer.h"
#include "trainer/optim/schedule.h"

// From the config to each component's own options.

namespace trainer {

/// The keys that decide which tensors a model has, and what they mean.
inline constexpr std::array kStructureKeys{
    "model.name",           "model.num_classes",     "model.gp",
    "model.in_chans",       "model.plainnet_struct", "model.use_se",
    "model.no_BN",          "model.no_reslink",      "model.enable_se",
    "model.group_se",       "model.sampling",        "model.up_sampling_ratio",
    "model.shortcut_coeff", "model.fc_compress",     "video.num_frames",
    "video.tubelet_size"};

/// Checks the keys that only their component can judge, and fills in those that default to the
/// model's. The functions below need a config that has been through this.
void complete_config(Config& config);

DecodeOptions decode_options(const Config& config);
Size input_size(const Config& config);
/// Smaller than that in the early epochs of progressive resizing.
Size training_size(const Config& config, int epoch);
/// What the model takes, without the batch.
std::vector<int64_t> sample_shape(const Config& config);
EvalTransform eval_transform(const Config& config);
TrainTransform train_transform(const Config& config);
VideoOptions video_options(const Config& config);
CollateOptions training_collate_options(const Config& config, at::Device device);
Normalization normalization(const Config& config);
ModelOptions model_options(const Config& config);
BatchNormOverrides batch_norm_overrides(const Config& config, const Group& group);
CriterionOptions criterion_options(const Config& config);
OptimizerOptions optimizer_options(const Config& config, const Classifier& model);
Schedule schedule(const Config& config, int64_t global_batch, int64_t updates_per_epoch);

/// How to prepare an image for the model, under the names of timm's pretrained_cfg.
Json preprocessing(const Config& config);

/// Returns what `check` returns, and blames `key` for any InputError that it throws.
template <class Check>
decltype(auto) blaming(const Config& config, std::string_view key, const Check& check) {
  try {
    return check();
  } catch (const InputError& error) {
    config.refuse(key, "{}", error.what());
  }
}

}  // namespace trainer
