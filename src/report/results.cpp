#include "trainer/report/results.h"

#include "trainer/core/table.h"
#include "trainer/report/tensorboard.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace trainer {
namespace {

Json summary_row(const EpochRecord& record, bool with_ema) {
  const auto if_scored = [&](double score) {
    return record.eval.samples > 0 ? Json(score) : Json();
  };
  Json row{{"epoch", record.epoch},
           {"train_loss", record.train.mean_loss()},
           {"eval_loss", if_scored(record.eval.loss)},
           {"eval_top1", if_scored(record.eval.top1)},
           {"eval_top5", if_scored(record.eval.top5)},
           {"lr", record.lr}};
  if (with_ema) {
    const auto if_kept = [&](double score) {
      return record.ema.samples > 0 ? Json(score) : Json();
    };
    row["ema_loss"] = if_kept(record.ema.loss);
    row["ema_top1"] = if_kept(record.ema.top1);
    row["ema_top5"] = if_kept(record.ema.top5);
  }
  row["train_seconds"] = record.train.seconds;
  row["eval_seconds"] = record.eval_seconds;
  row["data_wait_seconds"] = record.train.data_wait_seconds;
  row["images_per_s"] = record.train.images_per_second();
  return row;
}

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

bool has_ema(std::span<const EpochRecord> history) {
  return std::ranges::any_of(history,
                             [](const EpochRecord& record) { return record.ema.samples > 0; });
}

// In percent; null if there is nothing to take a share of.
Json share(int64_t part, int64_t whole) {
  return whole == 0 ? Json() : Json(100.0 * static_cast<double>(part) / static_cast<double>(whole));
}

}  // namespace

std::vector<Json> metric_rows(std::span<const EpochRecord> history) {
  const bool with_ema = has_ema(history);
  std::vector<Json> rows;
  for (const EpochRecord& record : history) {
    rows.emplace_back(summary_row(record, with_ema))
        .update({{"grad_norm", record.train.mean_grad_norm()},
                 {"updates", record.train.updates},
                 {"skipped_updates", record.train.skipped},
                 {"train_images", record.train.images},
                 {"eval_samples", record.eval.samples},
                 {"eval_unreadable", record.eval.unreadable}});
  }
  return rows;
}

void write_history(const fs::path& folder, std::span<const EpochRecord> history) {
  const bool with_ema = has_ema(history);
  std::string summary = csv_header(summary_row({}, with_ema));
  for (const EpochRecord& record : history) summary += csv_line(summary_row(record, with_ema));
  const std::vector<Json> rows = metric_rows(history);
  std::string metrics;
  for (const Json& row : rows) metrics += row.dump() + '\n';
  write_atomically(folder / "summary.csv", summary);
  write_atomically(folder / "metrics.jsonl", metrics);
  write_events(folder / "tensorboard", rows);
}

Json best_scores(const BestModel& best, std::span<const std::string> classes) {
  if (best.epoch < 0) return nullptr;
  const Evaluation& counts = best.evaluation;
  Json result = counts.scores;
  result["epoch"] = best.epoch;
  result["weights"] = best.ema ? "ema" : "model";
  for (size_t i = 0; i < classes.size(); ++i) {
    result["per_class"].push_back(
        {{"index", i},
         {"label", classes[i]},
         {"samples", counts.actual.at(i)},
         {"precision", share(counts.correct.at(i), counts.predicted.at(i))},
         {"recall", share(counts.correct[i], counts.actual[i])},
         {"f1", share(2 * counts.correct[i], counts.actual[i] + counts.predicted[i])}});
  }
  return result;
}

void write_best(const fs::path& folder, const BestModel& best,
                std::span<const std::string> classes) {
  if (best.epoch < 0) {
    fs::remove(folder / "eval.json");
  } else {
    write_atomically(folder / "eval.json", best_scores(best, classes).dump(2) + '\n');
  }
}

void write_predictions(const fs::path& file, std::span<const std::string> paths,
                       std::span<const int32_t> labels, std::span<const Guess> guesses,
                       std::span<const std::string> classes) {
  const auto name = [&](int64_t label) {
    return csv_text(label < std::ssize(classes) ? classes[label] : std::to_string(label));
  };
  std::string text = "path,label,prediction,probability,label_name,prediction_name\n";
  for (size_t i = 0; i < paths.size(); ++i) {
    const auto [guess, probability] = guesses[i];
    text += fmt::format("{},{},", csv_text(paths[i]), labels[i]);
    text += guess < 0 ? fmt::format(",,{},\n", name(labels[i]))
                      : fmt::format("{},{:.6g},{},{}\n", guess, probability, name(labels[i]),
                                    name(guess));
  }
  write_atomically(file, text);
}

bool has_scores_after(const fs::path& file, int64_t updates) {
  if (!fs::exists(file)) return false;
  const Json scores = Json::parse(read_file(file, 1 << 20), nullptr, /*allow_exceptions=*/false);
  return scores.contains("updates") && scores["updates"] == updates;
}

void write_scores(const fs::path& file, const Scores& scores, int64_t updates, const Json& more) {
  Json result = scores;
  result.update(more);
  result["updates"] = updates;
  write_atomically(file, result.dump(2) + '\n');
}

std::string format_scores(const Scores& scores) {
  return fmt::format(
      "top-1 {:.2f}%, top-5 {:.2f}%, loss {:.4f}{}", scores.top1, scores.top5, scores.loss,
      scores.unreadable > 0 ? fmt::format(", {} unreadable", scores.unreadable) : "");
}

}  // namespace trainer
