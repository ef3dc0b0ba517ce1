#include "train/step_meter.h"

#include <spdlog/spdlog.h>

#include "train/learner.h"

namespace trainer {

void StepMeter::read_into(Meters& meters) {
  if (pending_.empty()) return;
  at::Tensor outcomes = at::stack(std::exchange(pending_, {})).to(at::kDouble);
  group_.sum(outcomes);
  outcomes = outcomes.cpu() / group_.size();
  const auto rows = outcomes.accessor<double, 2>();
  const int64_t skipped_before = meters.skipped;
  for (int64_t i = 0; i < rows.size(0); ++i) {
    non_finite_losses_ = std::isfinite(rows[i][Learner::kLoss]) ? 0 : non_finite_losses_ + 1;
    if (rows[i][Learner::kSkipped] > 0) {
      ++meters.skipped;
      if (++skipped_in_a_row_ >= limit_) {
        throw_diverged(fmt::format(
            "{} updates in a row were not finite (solver.max_skipped_updates)", limit_));
      }
    } else {
      skipped_in_a_row_ = 0;
      meters.loss_sum += rows[i][Learner::kLoss];
      meters.grad_norm_sum += rows[i][Learner::kGradNorm];
      if (scores_.empty() || std::isnan(rows[i][Learner::kFirstScore])) continue;
      ++meters.scored;
      for (int64_t column = Learner::kFirstScore; const std::string& name : scores_)
        meters.score_sums[name] += rows[i][column++];
    }
  }
  const auto last = rows[rows.size(0) - 1];
  latest_ = {{"step_loss", last[Learner::kLoss]}, {"step_grad_norm", last[Learner::kGradNorm]}};
  if (last[Learner::kLossScale] > 0) latest_["step_loss_scale"] = last[Learner::kLossScale];
  for (int64_t column = Learner::kFirstScore; const std::string& name : scores_) {
    if (const double score = last[column++]; !std::isnan(score))
      latest_["step_" + name] = score;  // a mixed batch has none
  }
  if (meters.skipped > skipped_before && group_.is_main()) {
    spdlog::warn("skipped {} of the last {} updates, whose gradients were not finite",
                 meters.skipped - skipped_before, rows.size(0));
  }
}

}  // namespace trainer
