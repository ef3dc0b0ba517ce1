#pragma once

#include "setup/resolve.h"
#include "trainer/data/survey.h"
#include "trainer/report/findings.h"

namespace trainer {

struct CheckedSplit {
  std::string name;
  std::string title;
  const SampleList& samples;
};

/// As check_experiment(), with the findings of look_deeply() and their page, check.html.
void check_deeply(const Config& config, const std::function<void(const std::string&)>& print);

/// Finds near copies, suspect labels and outliers by their features: those of the config's probe,
/// or else of the default one. `files` are those of all splits, in order. Writes check.html.
DeepFindings look_deeply(const Config& config, const Setup& setup,
                         const std::vector<CheckedSplit>& splits, std::span<const FileFacts> files);

}  // namespace trainer
