#include "report/score_lines.h"

#include <spdlog/spdlog.h>

#include "core/score_kinds.h"
#include "trainer/report/results.h"

namespace trainer {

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
    if (std::isnan(value)) continue;
    const ScoreKind kind = kind_of_score(name);
    std::string line = fmt::format("  {:<18}{:>9}", kind.title, kind.format(value));
    if (const auto found = scores.intervals.find(name); found != scores.intervals.end()) {
      const auto [low, high] = found->second;
      line += fmt::format("  (95% interval {} to {})", kind.format(low), kind.format(high));
    }
    spdlog::info("{}", line);
  }
}

}  // namespace trainer
