#include "train/ranking.h"

#include <algorithm>
#include <cmath>

#include "core/scores.h"

namespace trainer {
namespace {

double value_of(const Scores& scores, EvalMetric metric) {
  if (scores.samples == 0 || !std::isfinite(scores.loss)) return NAN;
  return scores[name_of(metric)];
}

bool beats(double value, double other, EvalMetric metric) {
  if (std::isnan(other)) return !std::isnan(value);
  return kind_of_score(name_of(metric)).lower_is_better ? value < other : value > other;
}

}  // namespace

void Ranking::record(RunState& state, EpochRecord record, const Evaluation& model,
                     const std::optional<Evaluation>& ema) const {
  record.eval = model.scores;
  if (ema) record.ema = ema->scores;
  record.ema_is_better =
      ema && beats(value_of(ema->scores, metric), value_of(model.scores, metric), metric);
  const Evaluation& better = ema && record.ema_is_better ? *ema : model;
  record.metric = value_of(better.scores, metric);
  state.history.push_back(record);
  if (std::isnan(record.metric)) return;

  const std::vector<std::optional<double>> metrics = metrics_by_epoch(state);
  const auto beats_epoch = [&](int epoch) {
    const double other = metrics.at(epoch).value_or(NAN);
    if (record.metric != other) return beats(record.metric, other, metric);
    // Of equal scores the lower loss is ahead, and then the earlier.
    const EpochRecord& earlier = *std::ranges::find(state.history, epoch, &EpochRecord::epoch);
    return better.scores.loss < (earlier.ema_is_better ? earlier.ema : earlier.eval).loss;
  };
  if (state.best.epoch < 0 || beats_epoch(state.best.epoch))
    state.best = {record.epoch, record.ema_is_better, better};
  state.kept_epochs.insert(std::ranges::find_if(state.kept_epochs, beats_epoch), record.epoch);
  if (std::ssize(state.kept_epochs) > kept) state.kept_epochs.resize(kept);
}

int Ranking::epochs_since_best(const RunState& state) const {
  double best = NAN;
  int since = 0;
  for (const EpochRecord& record : state.history) {
    if (record.epoch < state.first_ranked_epoch) continue;
    ++since;
    if (!beats(record.metric, best, metric)) continue;
    best = record.metric;
    since = 0;
  }
  return since;
}

int64_t Ranking::rivals_of_best(const RunState& state) const {
  const auto& intervals = state.best.evaluation.scores.intervals;
  const auto found = intervals.find(std::string(name_of(metric)));
  if (found == intervals.end()) return 0;
  return std::ranges::count_if(state.history, [&](const EpochRecord& record) {
    const auto [low, high] = found->second;
    return record.epoch >= state.first_ranked_epoch && record.epoch != state.best.epoch &&
           record.metric >= low && record.metric <= high;
  });
}

std::vector<std::optional<double>> metrics_by_epoch(const RunState& state) {
  std::vector<std::optional<double>> metrics(
      state.history.empty() ? 0 : state.history.back().epoch + 1);
  for (const EpochRecord& record : state.history) {
    if (record.epoch >= state.first_ranked_epoch) metrics.at(record.epoch) = record.metric;
  }
  return metrics;
}

}  // namespace trainer
