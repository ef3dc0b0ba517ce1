#include "report/training_log.h"

#include <spdlog/spdlog.h>

#include "core/outputs.h"
#include "core/text.h"
#include "report/results.h"
#include "report/review.h"

namespace trainer {
namespace {

void log_operating_point(const Json& point) {
  if (point.is_null()) return;
  const auto rate = [&](const char* name) -> std::string {
    if (!point.contains(name)) return "an unknown share";
    const Json& ends = point["intervals"][name];
    return fmt::format("{:.1f}% (95% interval {:.1f}% to {:.1f}%)", point[name].get<double>(),
                       ends[0].get<double>(), ends[1].get<double>());
  };
  const double most = 100 * point["max_miss_rate"].get<double>();
  if (point["promised"] == true) {
    spdlog::info(
        "Operating point: with 95% confidence, at most {:g}% of the abnormal pictures are missed",
        most);
  } else if (most > 0) {
    spdlog::warn(
        "there are too few samples to promise at most {:g}% misses: it takes {} unrelated abnormal "
        "ones that are held out, and there are {}. "
        "The threshold misses none of those",
        most, point["needed_abnormal_samples"].get<int64_t>(),
        point["independent_abnormal_samples"].get<int64_t>());
  } else {
    spdlog::info("Operating point: {} of the abnormal pictures are missed", rate("miss_rate"));
  }
  spdlog::info("False alarms: {} of the pictures of '{}'", rate("false_alarm_rate"),
               point["normal_class"].get<std::string>());
}

}  // namespace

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
      record.eval.samples > 0
          ? format_scores(worth_showing(record.eval, options_.classes), options_.metric)
          : "not evaluated",
      record.ema.samples > 0
          ? "; EMA " + format_scores(worth_showing(record.ema, options_.classes), options_.metric)
          : "",
      best ? " (best)" : "");
}

void TrainingLog::finish(const BestModel& best, const fs::path& folder) {
  if (best.epoch < 0) return;
  const size_t classes = best.evaluation.actual.size();
  spdlog::info("Best: {}, by the {} of epoch {}",
               format_scores(worth_showing(best.evaluation.scores, classes)),
               best.ema ? "EMA" : "model", best.epoch + 1);
  Scores announced = best.estimated_by.empty() ? best.evaluation.scores : best.estimate;
  if (!best.estimated_by.empty())
    spdlog::info("To expect on fresh samples, by {} on {}:", best.estimated_by, announced.samples);
  if (const Json review = saved_for_epoch(result_file(folder, "mistakes.json"), best.epoch);
      review.contains("calibrated") && review["calibrated"].value("ece", Json()).is_number())
    announced.set("calibrated_ece", review["calibrated"]["ece"]);
  log_each_score(worth_showing(announced, classes));
  log_operating_point(saved_for_epoch(result_file(folder, "operating_point.json"), best.epoch));
  spdlog::info("  weights  {}", folder / "snapshot" / "model_best.pth.tar");
  spdlog::info("  scores   {}", result_file(folder, "eval.json"));
  spdlog::info("  history  {}", result_file(folder, "summary.csv"));
  spdlog::info("  report   {}", result_file(folder, "report.html"));
}

// People count from 1, and summary.csv from 0.
std::string TrainingLog::title(int epoch) const {
  return fmt::format("Epoch {}/{}", epoch + 1, options_.epochs);
}

}  // namespace trainer
