#include "core/scores.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace trainer {
namespace {

constexpr auto kScoreKinds = std::to_array<ScoreKind>({
    {.name = "loss", .title = "loss", .lower_is_better = true},
    {.name = "top1", .title = "top-1", .percent = true, .headline = true},
    {.name = "top5", .title = "top-5", .percent = true, .headline = true},
    {.name = "map", .title = "mAP", .percent = true, .headline = true},
    {.name = "micro_f1", .title = "micro F1", .percent = true, .headline = true},
    {.name = "macro_f1", .title = "macro F1", .percent = true},
    {.name = "balanced_accuracy", .title = "balanced accuracy", .percent = true},
    {.name = "auroc", .title = "AUROC", .percent = true},
    {.name = "ece", .title = "calibration error", .percent = true, .lower_is_better = true},
    {.name = "calibrated_ece",
     .title = "calibration error",
     .percent = true,
     .lower_is_better = true},
    {.name = "miss_rate", .title = "misses", .percent = true, .lower_is_better = true},
    {.name = "false_alarm_rate", .title = "false alarms", .percent = true, .lower_is_better = true},
    {.name = "mae", .title = "MAE", .lower_is_better = true, .headline = true},
    {.name = "rmse", .title = "RMSE", .lower_is_better = true, .headline = true},
    {.name = "r2", .title = "R²", .headline = true},
});

}  // namespace

std::string ScoreKind::format(double value) const {
  if (percent) return fmt::format("{:.2f}%", value);
  return std::abs(value) < 1e-3 && value != 0 ? fmt::format("{:.3e}", value)
                                              : fmt::format("{:.4f}", value);
}

ScoreKind kind_of_score(std::string_view name) {
  const auto* found = std::ranges::find(kScoreKinds, name, &ScoreKind::name);
  return found != kScoreKinds.end() ? *found : ScoreKind{name, name};
}

NamedScores Scores::all() const {
  NamedScores scores = named.empty() ? NamedScores{{"top1", 0}, {"top5", 0}} : named;
  for (auto& [name, value] : scores) {
    if (name == "top1") value = top1;
    if (name == "top5") value = top5;
  }
  return scores;
}

double Scores::operator[](std::string_view name) const {
  if (name == "loss") return loss;
  for (const auto& [other, value] : all()) {
    if (other == name) return value;
  }
  return NAN;
}

void Scores::set(const std::string& name, double value) {
  if (name == "top1") top1 = value;
  if (name == "top5") top5 = value;
  if (name == "loss") {
    loss = value;
    return;
  }
  std::erase_if(named, [&](const auto& score) { return score.first == name; });
  named.emplace_back(name, value);
}

}  // namespace trainer
