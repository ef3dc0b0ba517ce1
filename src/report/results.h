#pragma once

#include <span>
#include <string>

#include "core/files.h"
#include "core/json.h"
#include "core/scores.h"

namespace trainer {

/// The lines of metrics.jsonl, with these scores of each evaluation.
std::vector<Json> metric_rows(std::span<const EpochRecord> history,
                              const std::vector<std::string>& scores);
/// The content of eval.json; null while there is no best model.
Json best_scores(const BestModel& best, std::span<const std::string> classes);

/// Rewrites summary.csv, metrics.jsonl and tensorboard/ whole, so each epoch has one row however a
/// run was cut. One that cannot be written gets a warning.
void write_history(const fs::path& folder, std::span<const EpochRecord> history,
                   const std::vector<std::string>& scores);

/// Rewrites eval.json, or removes it while there is no best model.
void write_best(const fs::path& folder, const BestModel& best,
                std::span<const std::string> classes);

/// Whether `file` holds scores whose "made_from" starts with this fingerprint.
bool has_scores_from(const fs::path& file, const std::string& fingerprint);
/// Writes the scores, the update count and the fields of `more` as JSON.
void write_scores(const fs::path& file, const Scores& scores, int64_t updates, const Json& more);

/// With five classes or fewer, top-5 says nothing.
Scores worth_showing(Scores scores, size_t classes);

/// "top-1 91.20%, top-5 99.80%, loss 0.2510": the headline scores, and the one called `also`.
std::string format_scores(const Scores& scores, std::string_view also = {});

/// Logs a line for each score that is defined, with its interval.
void log_each_score(const Scores& scores);

}  // namespace trainer
