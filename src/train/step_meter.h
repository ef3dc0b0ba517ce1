#pragma once

#include <ATen/ATen.h>

#include <vector>

#include "core/scores.h"
#include "trainer/dist/group.h"

namespace trainer {

/// Holds the outcomes of updates on the device until the loop asks, so that steps never wait for
/// them, and watches for a run that stays non-finite.
class StepMeter {
 public:
  /// `scores` names the outcomes' last columns.
  StepMeter(Group group, int max_skipped_in_a_row, std::vector<std::string> scores = {})
      : group_(std::move(group)), limit_(max_skipped_in_a_row), scores_(std::move(scores)) {}

  void add(at::Tensor outcome) { pending_.push_back(std::move(outcome)); }

  /// Averages the outcomes over the ranks and adds them to `meters`, one by one, so that the sums
  /// do not depend on when this is called. Throws if too many updates in a row were skipped.
  void read_into(Meters& meters);

  /// The loss, gradient norm, loss scale and training scores of the last update that was read.
  const Json& latest() const { return latest_; }

  /// How many of the latest updates had no finite loss.
  int non_finite_losses_in_a_row() const { return non_finite_losses_; }

 private:
  Group group_;
  int limit_;
  std::vector<std::string> scores_;
  Json latest_;
  int skipped_in_a_row_ = 0;
  int non_finite_losses_ = 0;
  std::vector<at::Tensor> pending_;
};

/// Ends a run that no longer computes finite numbers.
[[noreturn]] void throw_diverged(std::string_view symptom);

}  // namespace trainer
