#pragma once

#include <span>
#include <string>

#include "trainer/core/files.h"
#include "trainer/core/json.h"
#include "trainer/core/scores.h"

namespace trainer {

/// The lines of metrics.jsonl, with these scores of each evaluation.
std::vector<Json> metric_rows(std::span<const EpochRecord> history,
                              const std::vector<std::string>& scores = {"top1", "top5"});
/// The content of eval.json; null while there is no best model.
Json best_scores(const BestModel& best, std::span<const std::string> classes);

/// Rewrites summary.csv, metrics.jsonl and tensorboard/ whole, so each epoch has one row however a
/// run was cut. One that cannot be written gets a warning.
void write_history(const fs::path& folder, std::span<const EpochRecord> history,
                   const std::vector<std::string>& scores = {"top1", "top5"});

/// Rewrites eval.json, or removes it while there is no best model.
void write_best(const fs::path& folder, const BestModel& best,
                std::span<const std::string> classes);

/// Whether `file` holds scores that were measured after this many updates.
bool has_scores_after(const fs::path& file, int64_t updates);
/// Writes them, with anything `more`.
void write_scores(const fs::path& file, const Scores& scores, int64_t updates, const Json& more);

/// "top-1 91.20%, top-5 99.80%, loss 0.2510": the headline scores, and the one called `also`.
std::string format_scores(const Scores& scores, std::string_view also = {});

}  // namespace trainer
