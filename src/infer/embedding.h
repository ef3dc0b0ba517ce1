#pragma once

#include "infer/evaluator.h"
#include "models/backbone.h"

namespace trainer {

/// Gets some readable samples, and their float32 features on the host.
using Embedded = std::function<void(std::span<const int64_t> samples, const at::Tensor& features)>;

/// What to compute of each sample: a batch gives [N, width] on its device.
struct RowRecipe {
  /// For the progress.
  std::string title;
  int64_t width;
  std::function<at::Tensor(const Batch&)> compute;
  /// Before the first line of progress in a log.
  double quiet_seconds = 0;
  /// A row that is not finite is left out, rather than an error.
  bool skips_non_finite = false;
};

/// The ranks share the samples out, and rank 0 reports them in order. False if the evaluator is
/// told to stop.
bool compute_rows(const RowRecipe& recipe, Loader& loader, std::span<const int64_t> samples,
                  const Evaluator& evaluator, const Embedded& report);

/// The same for features, each the mean over its sample's views.
bool embed_samples(const Backbone& backbone, Loader& loader, std::span<const int64_t> samples,
                   const Evaluator& evaluator, const Embedded& report);

}  // namespace trainer
