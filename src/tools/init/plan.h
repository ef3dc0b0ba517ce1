#pragma once

#include <ATen/ATen.h>

#include "tools/init/data_profile.h"

// How much of a probe and of fine-tuning fits into a time.
namespace trainer {

struct PlannedBackbone {
  const char* name;
  const char* architecture;
  int width;
  int depth;
};

inline constexpr PlannedBackbone kSmallDino{"hf-hub:facebook/dinov2-small",
                                            "vit_small_patch14_dinov2", 384, 12};
inline constexpr PlannedBackbone kBaseDino{"hf-hub:facebook/dinov2-base", "vit_base_patch14_dinov2",
                                           768, 12};
inline constexpr PlannedBackbone kLargeDino{"hf-hub:facebook/dinov2-large",
                                            "vit_large_patch14_dinov2", 1024, 24};
inline constexpr int kDinoPatch = 14;

struct Plan {
  PlannedBackbone backbone;
  /// The side of a square with as many pixels as the input.
  int side;
  /// 0 for the probe alone.
  int blocks = 0;
  int epochs = 0;
};

/// Seconds for each multiply-add of a block's forward pass.
struct MachineSpeed {
  double inference;
  /// With the backward pass and the update.
  double learning;
  bool is_gpu;
};

/// Times two blocks with random weights, which need no download.
MachineSpeed measure_speed(at::Device device, bool amp, double least_seconds);

/// How long the whole run takes, besides the download. Training sees each picture in `views` ways.
double seconds_for(const Plan& plan, const DataProfile& data, const MachineSpeed& speed, int views);

/// The plan for a user who has named no time.
Plan usual_plan(const DataProfile& data, bool is_large);
/// The plan whose time is nearest to `seconds`. Unless `may_tune`, it is a probe alone.
Plan plan_for(double seconds, const DataProfile& data, const MachineSpeed& speed, int views,
              bool may_tune);

}  // namespace trainer
