#include "tools/compare/differences.h"

#include <set>

#include "core/text.h"
#include "dataset/label_rows.h"
#include "report/results.h"
#include "task/guesses.h"
#include "task/intervals.h"

namespace trainer {
namespace {

LabelKind kind_in(const SameSamples& scored) {
  return find_task(scored.runs[0].task->spec().name).labels;
}

std::string with_sign(const ScoreKind& kind, double value) {
  return (value >= 0 ? "+" : "") + kind.format(value);
}

std::vector<std::string> headings_for(const SameSamples& scored,
                                      std::vector<std::string> headings) {
  for (const Contender& run : scored.runs) {
    headings.push_back(run.name);
    if (&run != scored.runs.data()) headings.emplace_back("difference");
  }
  return headings;
}

Cells by_score(const SameSamples& scored) {
  const Contender& first = scored.runs[0];
  const Scores& before = first.result.evaluation.scores;
  Cells cells{headings_for(scored, {"On the same " + counted(before.samples, "sample")})};
  for (const auto& [name, old_value] : before.all()) {
    // These rest on probabilities, which a run has none of for a class that it lacks.
    if (matches_any(name, {"top5", "auroc", "ece"}) || std::isnan(old_value)) continue;
    const ScoreKind kind = kind_of_score(name);
    std::vector<std::string>& row = cells.emplace_back(std::vector{std::string(kind.title)});
    for (const Contender& run : scored.runs) {
      const Scores& scores = run.result.evaluation.scores;
      row.push_back(kind.format(scores[name]));
      if (const auto ends = scores.intervals.find(name); ends != scores.intervals.end())
        row.back() +=
            fmt::format(" ({} to {})", kind.format(ends->second[0]), kind.format(ends->second[1]));
      if (&run == &first) continue;
      const auto [low, high] =
          interval_of_gain(name, *first.task, first.result.scored, *run.task, run.result.scored);
      row.push_back(fmt::format("{} ({} to {})", with_sign(kind, scores[name] - old_value),
                                with_sign(kind, low), with_sign(kind, high)));
    }
  }
  return cells;
}

Cells by_class(const SameSamples& scored) {
  const LabelKind labels = kind_in(scored);
  const bool has_numbers = labels == LabelKind::kNumbers;
  const char* name = has_numbers ? "mae" : (labels == LabelKind::kTags ? "f1" : "recall");
  const ScoreKind kind{name,
                       has_numbers ? "MAE by target"
                                   : (labels == LabelKind::kTags ? "F1 by tag" : "Recall by class"),
                       !has_numbers};
  std::vector<Json> rows;
  rows.reserve(scored.runs.size());
  for (const Contender& run : scored.runs)
    rows.push_back(best_scores({.epoch = 0, .evaluation = run.result.evaluation},
                               scored.classes)["per_class"]);
  const int64_t all = scored.runs[0].result.evaluation.scores.samples;
  Cells cells{headings_for(scored, {std::string(kind.title), "samples"})};
  for (size_t i = 0; i < scored.classes.size(); ++i) {
    const int64_t samples = rows[0][i].value("samples", all);
    if (samples == 0) continue;
    std::vector<std::string>& row =
        cells.emplace_back(std::vector{scored.classes[i], std::to_string(samples)});
    for (const Json& own : rows) {
      const double value = own[i][name];
      row.push_back(kind.format(value));
      if (&own != rows.data())
        row.push_back(with_sign(kind, value - rows[0][i][name].get<double>()));
    }
  }
  return cells;
}

// For numbers, each sample's error, and for others 1 if it is a mistake and else 0.
std::vector<double> errors_of(const Contender& run, bool has_numbers) {
  const Scored& scored = run.result.scored;
  std::vector<double> errors(scored.digests.size(1));
  if (has_numbers) {
    Scored one{scored.digests, scored.targets, {0}};
    for (const int64_t sample : scored.samples) {
      one.samples[0] = sample;
      errors[sample] = run.task->score("mae", one);
    }
    return errors;
  }
  const Json review = run.task->review(scored, errors.size());
  for (const Json& mistake : review["mistakes"]) errors[mistake["sample"]] = 1;
  return errors;
}

}  // namespace

std::vector<Cells> difference_tables(const SameSamples& scored) {
  return {by_score(scored), by_class(scored)};
}

std::vector<ChangedSamples> changed_samples(const SameSamples& scored) {
  const Contender& first = scored.runs[0];
  const bool has_numbers = kind_in(scored) == LabelKind::kNumbers;
  const std::vector<double> before = errors_of(first, has_numbers);
  const double least_change = has_numbers ? first.result.evaluation.scores["mae"] : 0;
  std::vector<ChangedSamples> changes;
  for (const Contender& run : std::span(scored.runs).subspan(1)) {
    const std::vector<double> after = errors_of(run, has_numbers);
    for (const auto& [verb, sign] : {std::pair{"Fixed", 1}, {"Broken", -1}}) {
      std::vector<int64_t> samples;
      for (const int64_t i : first.result.scored.samples) {
        if (sign * (before[i] - after[i]) > least_change) samples.push_back(i);
      }
      changes.push_back(
          {fmt::format("{} by {}: {}", verb, run.name, samples.size()), run, samples});
    }
  }
  return changes;
}

Json describe_change(const SameSamples& scored, const Contender& run, int64_t sample) {
  const auto answer_of = [&](const Contender& one) {
    return predicted_label(*one.task, Scored::row<double>(one.outputs, sample));
  };
  return {{"path",
           to_valid_utf8(fs::absolute(scored.samples->name(sample)).lexically_normal().native())},
          {"label", label_text(*scored.samples->list(), scored.classes, sample)},
          {"before", answer_of(scored.runs[0])},
          {"after", answer_of(run)}};
}

}  // namespace trainer
