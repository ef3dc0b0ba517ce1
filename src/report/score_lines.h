#pragma once

#include "trainer/core/scores.h"

// Scores for people. format_scores() is in results.h.
namespace trainer {

/// A line for each score that is defined, with its interval.
void log_each_score(const Scores& scores);

}  // namespace trainer
