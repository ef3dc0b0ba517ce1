#pragma once

#include "infer/evaluator.h"
#include "models/backbone.h"

namespace trainer {

/// A callback that receives some readable samples, and their float32 features on the host.
using FeatureCallback =
    std::function<void(std::span<const int64_t> samples, const at::Tensor& features)>;

/// What to compute of each sample: a batch gives [N, width] on its device.
struct RowComputation {
  /// The label of the progress bar and its log lines.
  std::string title;
  int64_t width;
  std::function<at::Tensor(const Batch&)> compute;
  /// How long to wait before logging the first line of progress.
  double quiet_seconds = 0;
  /// If set, a row that is not finite is left out rather than an error.
  bool skips_non_finite = false;
};

/// Computes a row for each sample across the ranks, and rank 0 reports them in order. Returns
/// false if the evaluator is told to stop.
bool compute_rows(const RowComputation& recipe, Loader& loader, std::span<const int64_t> samples,
                  const Evaluator& evaluator, const FeatureCallback& report);

/// Runs compute_rows() for the backbone's features, each averaged over its sample's views.
bool embed_samples(const Backbone& backbone, Loader& loader, std::span<const int64_t> samples,
                   const Evaluator& evaluator, const FeatureCallback& report);

}  // namespace trainer
