#pragma once

#include <string>
#include <string_view>

namespace trainer {

/// What the loop and the reports know of a score, whichever task it is of.
struct ScoreKind {
  std::string_view name;
  std::string_view title;
  bool percent = false;
  bool lower_is_better = false;
  /// It is in each line of the log, and among the first columns of summary.csv.
  bool headline = false;

  /// "91.20%" or "0.2510".
  std::string format(double value) const;
};

/// A score that is not listed is a plain number, of which more is better.
ScoreKind kind_of_score(std::string_view name);

}  // namespace trainer
