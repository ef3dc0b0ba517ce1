#pragma once

#include "loader/survey.h"
#include "report/findings.h"
#include "resolve/resolve.h"

namespace trainer {

struct CheckedSplit {
  std::string name;
  std::string title;
  const SampleList& samples;
};

/// Finds near copies, suspect labels and outliers by their features: those of the config's probe,
/// or else of the default one. `files` are those of all splits, in order. Writes check.html.
DeepFindings run_deep_check(const Config& config, const Resolved& resolved,
                            const std::vector<CheckedSplit>& splits,
                            std::span<const FileFacts> files);

}  // namespace trainer
