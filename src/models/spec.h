#pragma once

#include "config/origins.h"
#include "media/input_spec.h"
#include "models/adapt.h"
#include "trainer/models/registry.h"

namespace trainer {

/// Where a model's first weights are, and how they are fitted to it.
struct WeightsSpec {
  /// If unset, pretrained weights are loaded only for a model that is named on the hub.
  std::optional<bool> pretrained{};
  fs::path pretrained_path{};
  fs::path initial_checkpoint{};
  std::string model_key{};
  fs::path label_map{};
  AdaptOptions adapt{};

  /// The file, folder or URL to start from; empty if there is none.
  const fs::path& named() const {
    return initial_checkpoint.empty() ? pretrained_path : initial_checkpoint;
  }
};

struct ModelSpec {
  Origins origins{};
  /// The architecture, perhaps with its weights' tag. Empty until the card or other keys tell it.
  std::string name{};
  fs::path script{};
  /// `input` overrides the shapes here. num_classes = 0 means as many as the data or weights have.
  ModelOptions options{.num_classes = 0};
  InputSpec input{};
  WeightsSpec weights{};

  BatchNormOverrides batch_norm{};
  bool syncs_batch_norm = false;
  /// The number of parts for split BatchNorm; 0 turns it off.
  int batch_norm_splits = 0;
  bool checkpointing = false;
  int64_t seed = 0;
  WeightInit init = WeightInit::kUnset;
  /// Multiplies the head's initial weights. If negative, it is 0.001 for video and else 1.
  double head_scale = -1;
  double head_bias = 0;
  /// BatchNorms are frozen before the `frozen` patterns apply, which may unfreeze them.
  bool freezes_batch_norms = false;
  /// If above 0, so is all before that many last blocks.
  int last_blocks = 0;
  double trunk_noise = 0;
  std::vector<std::string> frozen{};
  /// The size that progressive resizing starts with, if it is on.
  std::optional<Size> first_size{};

  /// The name without its tag.
  std::string architecture() const { return name.substr(0, name.find('.')); }
  ModelOptions build_options() const {
    ModelOptions all = options;
    all.channels = input.channels;
    all.input = input.size;
    all.video.frames = input.frames;
    return all;
  }
};

}  // namespace trainer
