#pragma once

#include <ATen/ATen.h>

#include "config/origins.h"
#include "core/json.h"

namespace trainer {

struct ComputeSpec {
  Origins origins;
  std::string device;
  bool amp;
  AmpDtype amp_dtype;
  bool tf32;
  Toggle channels_last;
  bool fast_kernels;
  bool cuda_graph;
  bool deterministic;
  /// The numbers of compute and loader threads; 0 derives either from the cores.
  int threads;
  int workers;
  /// About how many views make an evaluation batch; 0 derives it from the device and the input.
  int evaluation_views;
  double timeout_seconds;
  /// If set, the ranks train independently and never communicate.
  bool independent;
  /// A teacher or a script may compute with the images before any layer would round them.
  bool needs_float_input;
  /// A script may do work on the host, which a graph would miss.
  bool is_scripted;
  /// Training images are loaded at this size if it is larger than the model's.
  int teachers_side = 0;
  /// Nothing is differentiated, so only forward passes are checked, and none is timed.
  bool forward_only = false;
  /// A GPU's fast paths are timed with this optimizer, and the choices kept in this folder.
  std::string optimizer;
  fs::path folder;
  /// Whether each path that has been timed was the faster.
  Json timed_paths = Json::object();

  /// Returns autocast's dtype, or nothing without AMP. Call it after kAuto has been resolved.
  std::optional<at::ScalarType> autocast_type() const {
    if (!amp) return std::nullopt;
    return amp_dtype == AmpDtype::kFloat16 ? at::kHalf : at::kBFloat16;
  }
};

}  // namespace trainer
