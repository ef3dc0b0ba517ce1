#pragma once

#include <functional>
#include <span>

#include "setup/resolve.h"
#include "task/task.h"

// The commands that use trained weights.
namespace trainer {

/// Scores what the request names, shared out among the ranks. Writes a row for each sample to
/// `predictions`; if that is empty, only for videos, to eval-predictions.csv.
Scores evaluate_trained(const Config& config, const Request& request, const Launch& launch,
                        const fs::path& predictions);

/// Gets a file's outputs, in the user's units, and the task that knows what they mean.
using Predicted =
    std::function<void(const std::string& path, std::span<const double> outputs, const Task& task)>;

/// Reports on each file in order; a folder stands for the files in it. Returns how many were
/// unreadable, each of which is logged.
int64_t predict_files(const Config& config, const WeightsChoice& choice,
                      const std::vector<std::string>& paths, const Predicted& report);

/// Writes the files' features into `folder`, shared out among the ranks. Returns, on rank 0, how
/// many were unreadable.
int64_t embed_files(const Config& config, const WeightsChoice& choice,
                    const std::vector<std::string>& paths, const Launch& launch,
                    const fs::path& folder);

}  // namespace trainer
