#pragma once

#include <functional>
#include <span>

#include "core/files.h"
#include "core/label_kind.h"
#include "core/scores.h"
#include "trainer/media/image.h"

namespace trainer {

struct ReportedRun {
  std::string model;
  std::span<const EpochRecord> history;
  const BestModel& best;
  std::span<const std::string> classes;
  std::vector<std::string> scores;
  /// The config's values, by full key name.
  Json config{};
  int64_t updates = INT64_MAX;
  LabelKind labels = LabelKind::kClass;
};

/// Rewrites report.html, which needs no other file and no network.
void write_report(const fs::path& folder, const ReportedRun& run);

}  // namespace trainer
