#pragma once

#include <functional>

#include "trainer/engine/data_setup.h"
#include "trainer/engine/evaluator.h"

namespace trainer {

/// Scores a model on `data`, videos in all their test views. Rank 0 writes each sample's prediction
/// to `file`, unless that is empty. As evaluate(), it yields nothing if `should_stop` says so.
std::optional<Scores> test_model(Classifier& model, const LabelledSamples& data,
                                 const Config& config, Runtime& runtime, const fs::path& file,
                                 const std::function<bool()>& should_stop);

}  // namespace trainer
