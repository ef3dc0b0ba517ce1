#pragma once

#include <functional>
#include <span>

#include "resolve/resolve.h"
#include "task/task.h"

// The commands that use trained weights.
namespace trainer {

/// Scores what the request names, shared out among the ranks. Writes a row for each sample to
/// `predictions`; if that is empty, only for videos, to eval-predictions.csv.
Scores evaluate_trained(const Config& config, const Request& request, const Launch& launch,
                        const fs::path& predictions);

/// Writes the files' features into `folder`, shared out among the ranks. Returns, on rank 0, how
/// many were unreadable.
int64_t embed_files(const Config& config, const WeightsChoice& choice,
                    const std::vector<std::string>& paths, const Launch& launch,
                    const fs::path& folder);

}  // namespace trainer
