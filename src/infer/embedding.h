#pragma once

#include "infer/evaluator.h"
#include "models/backbone.h"

namespace trainer {

/// Gets some readable samples, and their float32 features on the host.
using Embedded = std::function<void(std::span<const int64_t> samples, const at::Tensor& features)>;

/// Computes the features of these samples, each the mean over its views. The ranks share them out,
/// and rank 0 reports them in order. False if the evaluator is told to stop.
bool embed_samples(const Backbone& backbone, Loader& loader, std::span<const int64_t> samples,
                   const Evaluator& evaluator, const Embedded& report);

/// Of one batch, on its device.
at::Tensor features_of(const Backbone& backbone, const Batch& batch, const Runtime& runtime);

}  // namespace trainer
