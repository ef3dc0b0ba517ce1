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

/// What a model makes of one file.
struct FilePrediction {
  const std::string& path;
  /// The model's outputs, in the user's units.
  std::span<const double> outputs;
  /// The task that interprets the outputs.
  const Task& task;
  /// Optional fields: "confidence", "unknown" and "flagged" from a calibration, and a "heatmap".
  Json more;
};

/// Reports on each file in order; a folder stands for the files in it. Returns how many were
/// unreadable, each of which is logged. Draws into `heat_maps`, unless that is empty.
int64_t predict_files(const Config& config, const WeightsChoice& choice,
                      const std::vector<std::string>& paths,
                      const std::function<void(const FilePrediction&)>& report,
                      const fs::path& heat_maps = {});

/// Writes the files' features into `folder`, shared out among the ranks. Returns, on rank 0, how
/// many were unreadable.
int64_t embed_files(const Config& config, const WeightsChoice& choice,
                    const std::vector<std::string>& paths, const Launch& launch,
                    const fs::path& folder);

}  // namespace trainer
