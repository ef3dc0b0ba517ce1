#include "train/optimism.h"

#include <numeric>

#include "infer/evaluator.h"
#include "task/statistics.h"

namespace trainer {
namespace {

constexpr int64_t kMaxChoosingSamples = 10'000;
constexpr int64_t kMaxChoosingValues = 1 << 23;

Evaluation summed_counts(const std::vector<FoldChoice>& choices) {
  Evaluation sum;
  for (const FoldChoice& choice : choices) {
    for (const auto column : {&Evaluation::actual, &Evaluation::predicted, &Evaluation::correct}) {
      const std::vector<int64_t>& own = choice.chosen.*column;
      (sum.*column).resize(std::max((sum.*column).size(), own.size()));
      std::ranges::transform(own, sum.*column, (sum.*column).begin(), std::plus{});
    }
  }
  return sum;
}

// How a score changes from the best model to the folds' own choices.
double mean_change(const std::string& name, const std::vector<FoldChoice>& choices) {
  double sum = 0;
  double samples = 0;
  for (const FoldChoice& choice : choices) {
    const double change = choice.chosen.scores[name] - choice.best[name];
    if (choice.best.samples == 0 || choice.chosen.scores.samples == 0 || std::isnan(change))
      continue;
    sum += change * static_cast<double>(choice.best.samples);
    samples += static_cast<double>(choice.best.samples);
  }
  return samples > 0 ? sum / samples : 0;
}

}  // namespace

void follow_choices(std::vector<FoldChoice>& choices, const Task& task, const Scored& scored,
                    const std::vector<int>& folds, EvalMetric metric, bool is_best,
                    const std::optional<Scored>& cross_fitted) {
  if (std::ssize(scored.samples) > kMaxChoosingSamples ||
      scored.digests.numel() > kMaxChoosingValues)
    return;
  choices.resize(std::ranges::max(folds) + 1);
  const double direction = kind_of_score(name_of(metric)).lower_is_better ? 1 : -1;
  for (int fold = 0; FoldChoice& choice : choices) {
    Scored own = scored;
    Scored others = scored;
    std::erase_if(own.samples, [&](int64_t i) { return folds[i] != fold; });
    std::erase_if(others.samples, [&](int64_t i) { return folds[i] == fold; });
    ++fold;
    if (own.samples.empty() || others.samples.empty()) continue;
    if (is_best) choice.best = judge(task, own).scores;
    if (cross_fitted) own.digests = cross_fitted->digests;
    own.thresholds = others.thresholds = task.choose_thresholds(others);
    const double value = task.score(name_of(metric), others);
    const double loss = task.score("loss", others);
    if (std::isnan(value) || !std::isfinite(loss)) continue;
    if (!std::isnan(choice.metric) &&
        std::pair{direction * value, loss} >= std::pair{direction * choice.metric, choice.loss})
      continue;
    choice = {value, loss, judge(task, own), choice.best};
  }
}

Scores without_optimism(Scores scores, const std::vector<FoldChoice>& choices) {
  const Evaluation counts = summed_counts(choices);
  const bool counts_all = std::transform_reduce(choices.begin(), choices.end(), int64_t{0},
                                                std::plus{}, [](const FoldChoice& choice) {
                                                  return choice.chosen.scores.samples;
                                                }) == scores.samples;
  NamedScores all = scores.all();
  all.emplace_back("loss", scores.loss);
  for (const auto& [name, value] : all) {
    // A small fold's F1 says little, but the folds' counts add up.
    const double counted = counts_all ? score_from(name, counts) : NAN;
    const double change = std::isnan(counted) ? mean_change(name, choices) : counted - value;
    const ScoreKind kind = kind_of_score(name);
    const double shift = kind.lower_is_better ? std::max(change, 0.0) : std::min(change, 0.0);
    const auto shifted = [&](double number) {
      return kind.percent ? std::clamp(number + shift, 0.0, 100.0) : number + shift;
    };
    scores.set(name, shifted(value));
    // The shift is itself unsure, so the interval's better end stays.
    if (const auto interval = scores.intervals.find(name); interval != scores.intervals.end()) {
      double& worse_end = interval->second.at(kind.lower_is_better ? 1 : 0);
      worse_end = shifted(worse_end);
    }
  }
  scores.leaked = 0;
  scores.with_leaked.clear();
  return scores;
}

}  // namespace trainer
