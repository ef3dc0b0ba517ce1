#include "report/results.h"

#include "core/faults.h"
#include "core/outputs.h"
#include "report/tensorboard.h"

#include <fmt/ranges.h>

#include <spdlog/spdlog.h>
#include <algorithm>
#include <set>
#include "core/stored_json.h"

namespace trainer {
namespace {

// The columns of summary.csv. New ones go last, as programs may count them.
class Columns {
 public:
  Columns(std::span<const EpochRecord> history, const std::vector<std::string>& scores) {
    for (const std::string& name : scores)
      (kind_of_score(name).headline ? first_ : later_).push_back(name);
    for (const EpochRecord& record : history) {
      with_ema_ = with_ema_ || record.ema.samples > 0;
      for (const auto& [name, sum] : record.train.score_sums) of_training_.insert(name);
    }
  }

  Json row(const EpochRecord& record) const {
    const Meters& train = record.train;
    Json row{{"epoch", record.epoch}, {"train_loss", train.mean_loss()}};
    add(row, "eval_", record.eval, first_);
    row["lr"] = record.lr;
    if (with_ema_) add(row, "ema_", record.ema, first_);
    row["train_seconds"] = train.seconds;
    row["eval_seconds"] = record.eval_seconds;
    row["data_wait_seconds"] = train.data_wait_seconds;
    row["images_per_s"] = train.images_per_second();
    add(row, "eval_", record.eval, later_);
    if (with_ema_) add(row, "ema_", record.ema, later_);
    for (const std::string& name : of_training_) {
      const auto sum = train.score_sums.find(name);
      row["train_" + name] = sum == train.score_sums.end()
                                 ? Json()
                                 : Json(sum->second / static_cast<double>(train.scored));
    }
    return row;
  }

 private:
  // An undefined score is a blank, but a loss that is not a number is news.
  static void add(Json& row, const std::string& prefix, const Scores& scores,
                  const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      const bool known = scores.samples > 0 && (name == "loss" || !std::isnan(scores[name]));
      row[prefix + name] = known ? Json(scores[name]) : Json();
    }
  }

  std::vector<std::string> first_{"loss"};
  std::vector<std::string> later_;
  std::set<std::string> of_training_;
  bool with_ema_ = false;
};

// Both are all numbers and our own names, so nothing needs quoting.
std::string csv_header(const Json& row) {
  std::vector<std::string> cells;
  for (const auto& item : row.items()) cells.push_back(item.key());
  return fmt::format("{}\n", fmt::join(cells, ","));
}

std::string csv_line(const Json& row) {
  std::vector<std::string> cells;
  for (const Json& value : row)
    cells.push_back(value.is_null() ? "" : fmt::format("{:.10g}", value.get<double>()));
  return fmt::format("{}\n", fmt::join(cells, ","));
}

// Returns a percentage; null if `whole` is 0.
Json share(int64_t part, int64_t whole) {
  return whole == 0 ? Json() : Json(100.0 * static_cast<double>(part) / static_cast<double>(whole));
}

}  // namespace

std::vector<Json> metric_rows(std::span<const EpochRecord> history,
                              const std::vector<std::string>& scores) {
  const Columns columns(history, scores);
  std::vector<Json> rows;
  for (const EpochRecord& record : history) {
    rows.emplace_back(columns.row(record))
        .update({{"grad_norm", record.train.mean_grad_norm()},
                 {"updates", record.train.updates},
                 {"skipped_updates", record.train.skipped},
                 {"train_images", record.train.images},
                 {"eval_samples", record.eval.samples},
                 {"eval_unreadable", record.eval.unreadable}});
  }
  return rows;
}

void write_history(const fs::path& folder, std::span<const EpochRecord> history,
                   const std::vector<std::string>& scores) {
  const Columns columns(history, scores);
  std::string summary = csv_header(columns.row({}));
  for (const EpochRecord& record : history) summary += csv_line(columns.row(record));
  const std::vector<Json> rows = metric_rows(history, scores);
  std::string metrics;
  for (const Json& row : rows) metrics += row.dump() + '\n';
  write_if_possible("summary.csv",
                    [&] { write_atomically(result_file(folder, "summary.csv"), summary); });
  write_if_possible("metrics.jsonl",
                    [&] { write_atomically(result_file(folder, "metrics.jsonl"), metrics); });
  write_if_possible("tensorboard/", [&] { write_events(folder / "tensorboard", rows); });
}

Json best_scores(const BestModel& best, std::span<const std::string> classes) {
  if (best.epoch < 0) return nullptr;
  const Evaluation& counts = best.evaluation;
  Json result = counts.scores;
  result["epoch"] = best.epoch;
  result["weights"] = best.ema ? "ema" : "model";
  if (!best.estimated_by.empty()) {
    result["estimate"] = best.estimate;
    result["estimate"]["method"] = best.estimated_by;
  }
  for (size_t i = 0; i < classes.size(); ++i) {
    Json entry{{"index", i}, {"label", classes[i]}};
    if (i < counts.actual.size()) {
      entry.update({{"samples", counts.actual[i]},
                    {"precision", share(counts.correct.at(i), counts.predicted.at(i))},
                    {"recall", share(counts.correct[i], counts.actual[i])},
                    {"f1", share(2 * counts.correct[i], counts.actual[i] + counts.predicted[i])}});
    }
    for (const auto& [name, values] : counts.by_class) entry[name] = values.at(i);
    if (i < counts.thresholds.size()) entry["threshold"] = counts.thresholds[i];
    result["per_class"].push_back(std::move(entry));
  }
  return result;
}

void write_best(const fs::path& folder, const BestModel& best,
                std::span<const std::string> classes) {
  if (best.epoch < 0) {
    fs::remove(result_file(folder, "eval.json"));
  } else {
    write_atomically(result_file(folder, "eval.json"), best_scores(best, classes).dump(2) + '\n');
  }
}

bool has_scores_from(const fs::path& file, const std::string& fingerprint) {
  if (!fs::exists(file)) return false;
  const Json scores = read_stored_json(file, 1 << 20);
  return scores.contains("made_from") && scores["made_from"].dump().starts_with('"' + fingerprint);
}

void write_scores(const fs::path& file, const Scores& scores, int64_t updates, const Json& more) {
  Json result = scores;
  result.update(more);
  result["updates"] = updates;
  write_atomically(file, result.dump(2) + '\n');
}

Scores worth_showing(Scores scores, size_t classes) {
  if (classes <= 5)
    std::erase_if(scores.named, [](const auto& score) { return score.first == "top5"; });
  return scores;
}

std::string format_scores(const Scores& scores, std::string_view also) {
  std::string text;
  for (const auto& [name, value] : scores.all()) {
    const ScoreKind kind = kind_of_score(name);
    if (kind.headline || name == also)
      text += fmt::format("{} {}, ", kind.title, kind.format(value));
  }
  return fmt::format(
      "{}loss {:.4f}{}", text, scores.loss,
      scores.unreadable > 0 ? fmt::format(", {} unreadable", scores.unreadable) : "");
}

void log_each_score(const Scores& scores) {
  for (const auto& [name, value] : scores.all()) {
    if (std::isnan(value) || (name == "ece" && !std::isnan(scores["calibrated_ece"]))) continue;
    const ScoreKind kind = kind_of_score(name);
    std::string line = fmt::format("  {:<18}{:>9}", kind.title, kind.format(value));
    if (const auto found = scores.intervals.find(name); found != scores.intervals.end()) {
      const auto [low, high] = found->second;
      line += fmt::format("  (95% interval {} to {})", kind.format(low), kind.format(high));
    }
    if (const auto found = scores.with_leaked.find(name); found != scores.with_leaked.end())
      line += fmt::format("; {} with the leaked samples", kind.format(found->second));
    spdlog::info("{}", line);
  }
}

}  // namespace trainer
