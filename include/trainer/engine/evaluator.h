#pragma once

#include <functional>
#include <optional>

#include "trainer/core/scores.h"
#include "trainer/data/loader.h"
#include "trainer/engine/runtime.h"

namespace trainer {

/// Each sample's float32 logits, in evaluation mode and without gradients. Several views of an
/// image give the mean of their logits, and those of a video the logarithm of their mean softmax.
at::Tensor infer(Classifier& model, const Batch& batch, const Runtime& runtime);

/// How many samples make a batch of about data_loader.vbatch_size views.
int64_t evaluation_batch(const Config& config, const Dataset& dataset);

/// Scores the model on the loader's data, which the ranks share out; all get the same result.
/// All ranks ask `should_stop` equally often, and get nothing back if it says yes.
std::optional<Evaluation> evaluate(Classifier& model, Loader& loader, const Config& config,
                                   const Runtime& runtime, const std::function<bool()>& should_stop,
                                   std::vector<Guess>* guesses = nullptr);

}  // namespace trainer
