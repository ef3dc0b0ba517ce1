#include "report/training_log.h"

#include <spdlog/spdlog.h>

#include "core/text.h"
#include "report/results.h"

namespace trainer {

TrainingLog::Epoch::Epoch(const TrainingLog& log, int epoch, int64_t updates)
    : log_(log),
      epoch_(epoch),
      updates_(updates),

      bar_(log.title(epoch), updates, log.options_.show_bar) {}

void TrainingLog::Epoch::update(const Meters& meters, double lr, std::optional<double> loss) {
  if (loss) {
    loss_ = loss;
    spdlog::log(bar_.visible() ? spdlog::level::debug : spdlog::level::info,
                "{} [{}/{}] lr {:.3g}, {}", log_.title(epoch_), meters.updates, updates_, lr,
                details(meters));
  }
  if (bar_.due()) bar_.draw(meters.updates, details(meters));
}

std::string TrainingLog::Epoch::details(const Meters& meters) const {
  const int later_epochs = log_.options_.epochs - epoch_ - 1;
  const int64_t updates_left =
      updates_ - meters.updates + later_epochs * log_.options_.updates_per_epoch;
  const double seconds_left =
      meters.seconds / static_cast<double>(meters.updates) * static_cast<double>(updates_left) +
      log_.eval_seconds_ * (later_epochs + 1);
  return fmt::format("{}{:.0f} img/s, data wait {:.0f}%, ETA {}",
                     loss_ ? fmt::format("loss {:.3f}, ", *loss_) : "", meters.images_per_second(),
                     100 * meters.data_wait_seconds / meters.seconds,
                     format_duration(seconds_left));
}

void TrainingLog::summarize(const EpochRecord& record, bool best) {
  eval_seconds_ = record.eval_seconds;
  spdlog::info(
      "{} done in {}: train loss {:.4f}; {}{}{}", title(record.epoch),
      format_duration(record.train.seconds + record.eval_seconds), record.train.mean_loss(),
      record.eval.samples > 0 ? format_scores(record.eval, options_.metric) : "not evaluated",
      record.ema.samples > 0 ? "; EMA " + format_scores(record.ema, options_.metric) : "",
      best ? " (best)" : "");
}

void TrainingLog::finish(const BestModel& best, const fs::path& folder) {
  if (best.epoch < 0) return;
  spdlog::info("Best: {}, by the {} of epoch {}", format_scores(best.evaluation.scores),
               best.ema ? "EMA" : "model", best.epoch + 1);
  log_each_score(best.evaluation.scores);
  spdlog::info("  weights  {}", folder / "snapshot" / "model_best.pth.tar");
  spdlog::info("  scores   {}", folder / "eval.json");
  spdlog::info("  history  {}", folder / "summary.csv");
  spdlog::info("  report   {}", folder / "report.html");
}

// People count from 1, and summary.csv from 0.
std::string TrainingLog::title(int epoch) const {
  return fmt::format("Epoch {}/{}", epoch + 1, options_.epochs);
}

}  // namespace trainer
