#pragma once

#include "task/task.h"
#include "trainer/config/choices.h"

// Samples that choose an epoch or a threshold flatter their choice. By how much shows when each
// fold of them scores what the other folds chose.
namespace trainer {

inline constexpr int kChoosingFolds = 5;

/// Shows one more candidate to each fold's choice. `is_best` says that all folds together now
/// choose it. Large splits, on which luck is slight, are passed over. If the samples have had a
/// part in the candidate, `cross_fitted` has each fold as it would be without its own part.
void follow_choices(std::vector<FoldChoice>& choices, const Task& task, const Scored& scored,
                    const std::vector<int>& folds, EvalMetric metric, bool is_best,
                    const std::optional<Scored>& cross_fitted = {});

/// Takes the luck out of the best candidate's scores and intervals. None becomes better.
Scores without_optimism(Scores scores, const std::vector<FoldChoice>& choices);

}  // namespace trainer
