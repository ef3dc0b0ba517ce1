#pragma once

#include "infer/evaluator.h"

namespace trainer {

/// Writes a CSV row for each sample, with its label and its prediction.
void write_predictions(const fs::path& path, const Task& task, const Scored& scored,
                       const SampleList& samples);

/// Scores a model once, videos in all their test views. Rank 0 writes each sample's prediction to
/// `file`, and each view's outputs to `views_file`, unless these are empty. Nothing if the
/// evaluator is told to stop.
std::optional<Evaluation> test_model(Classifier& model, const Task& task, const SampleList& samples,
                                     Evaluator evaluator, Runtime& runtime, const fs::path& file,
                                     const fs::path& views_file);

/// Warns of the classes that the means of an evaluation leave out.
void note_absent_classes(const Evaluation& evaluation, const TaskSpec& task);

}  // namespace trainer
