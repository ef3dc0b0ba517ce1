#pragma once

#include <span>

#include "task/task.h"

// How guesses at classes are written down.
namespace trainer {

inline constexpr const char* kGuessColumns =
    "label,prediction,probability,label_name,prediction_name";

/// A class without a name has its index for one.
std::string class_name(std::span<const std::string> classes, int64_t index);

/// What a classifier took each sample for.
std::vector<Guess> guesses_in(const Scored& scored);

/// The cells under kGuessColumns.
std::string guess_cells(int64_t label, Guess guess, std::span<const std::string> classes);

/// The confusions, how far confidence can be trusted, and the most confident mistakes.
Json review_guesses(std::span<const Guess> guesses, const std::function<int64_t(int64_t)>& label,
                    size_t mistakes);

/// predict's "top", and a row of `rank,index,label,prob` for each entry of it.
Answer list_top_classes(std::span<const double> logits, std::span<const double> probabilities,
                        const TaskSpec& task, size_t top);

}  // namespace trainer
