#pragma once

#include <functional>

#include "trainer/engine/data_setup.h"
#include "trainer/engine/evaluator.h"

namespace trainer {

/// Scores a video model on all test views of `videos`, and has rank 0 write each video's prediction
/// to `file`. As evaluate(), it yields nothing if `should_stop` says so.
std::optional<Scores> test_videos(Classifier& model, const LabelledSamples& videos,
                                  const Config& config, Runtime& runtime, const fs::path& file,
                                  const std::function<bool()>& should_stop);

}  // namespace trainer
