#pragma once

#include <functional>
#include <span>

#include "trainer/core/files.h"
#include "trainer/core/scores.h"
#include "trainer/media/image.h"

namespace trainer {

/// The samples that a model was scored on.
struct ScoredSamples {
  std::span<const Guess> guesses;
  std::function<int64_t(int64_t index)> label;
  std::function<std::string(int64_t index)> name;
  /// May throw InputError.
  std::function<Image(int64_t index)> picture;
};

/// Keeps the best model's confusions and most confident mistakes in mistakes.json, for the report.
/// Release 0.1's, in compat.
void write_mistakes(const fs::path& folder, int epoch, const ScoredSamples& samples);

struct ReportedRun {
  std::string model;
  std::span<const EpochRecord> history;
  const BestModel& best;
  std::span<const std::string> classes;
  std::vector<std::string> scores{"top1", "top5"};
  /// By full key name.
  Json config{};
  int64_t updates = INT64_MAX;
};

/// Rewrites report.html, which needs no other file and no network.
void write_report(const fs::path& folder, const ReportedRun& run);

}  // namespace trainer
