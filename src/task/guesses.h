#pragma once

#include <span>

#include "task/task.h"

// Formats class predictions for CSV files, the report and `predict`.
namespace trainer {

inline constexpr const char* kGuessColumns =
    "label,prediction,probability,label_name,prediction_name";

/// Returns the class's name, or its index as text if it has none.
std::string class_name(std::span<const std::string> classes, int64_t index);

/// Returns the predicted class of each sample, with its probability.
std::vector<Guess> guesses_in(const Scored& scored);

/// Returns the [samples, K] logits; K is 0 if there was no room to keep them.
at::Tensor logits_in(const Scored& scored);

/// Formats one sample's CSV cells, in the order of kGuessColumns.
std::string guess_cells(int64_t label, Guess guess, std::span<const std::string> classes);

/// Reports the confusion counts, the reliability of confidence, and the most confident mistakes.
Json review_guesses(std::span<const Guess> guesses, const std::function<int64_t(int64_t)>& label,
                    size_t mistakes);

/// Lists the top classes for `predict`: as the field "top", and as rows `rank,index,label,prob`.
Answer list_top_classes(std::span<const double> logits, std::span<const double> probabilities,
                        const TaskSpec& task, size_t top);

/// What any task makes of outputs in the user's units, as label_text() would write it.
std::string predicted_label(const Task& task, std::span<const double> outputs);

}  // namespace trainer
