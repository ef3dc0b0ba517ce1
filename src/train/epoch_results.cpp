#include "train/epoch_results.h"

#include <spdlog/spdlog.h>

#include "core/faults.h"
#include "core/scores.h"
#include "core/text.h"
#include "dataset/split/splitting.h"
#include "infer/testing.h"
#include "report/review.h"
#include "train/optimism.h"
#include "train/reporting.h"
#include "train/run.h"

namespace trainer {
namespace {

// With more samples, epochs that score alike are alike for most purposes.
constexpr int64_t kAmpleValidation = 1000;
constexpr int kFewEpochs = 100;

}  // namespace

EpochResults::EpochResults(Run& run, bool shows_progress)
    : run_(run),
      spec_(run.specs().run),
      state_(run.state),
      group_(run.runtime.group),
      ranking_{spec_.metric, spec_.kept_best},
      log_({.epochs = static_cast<int>(run.total_epochs()),
            .updates_per_epoch = run.updates_left(0),
            .show_bar = shows_progress,
            .metric = std::string(name_of(spec_.metric)),
            .classes = run.specs().task.classes.size()}) {}

void EpochResults::close_epoch(const ScoredSplit& model, const std::optional<ScoredSplit>& ema,
                               double lr, double eval_seconds, const EpochInsight& insight) {
  const bool is_probe = state_.position.epoch < spec_.probe_epochs();
  EpochRecord record;
  record.epoch = state_.position.epoch;
  record.lr = lr;
  record.train = std::exchange(state_.meters, {});
  record.eval_seconds = eval_seconds;
  if (model.evaluation.scores.samples > 0) follow_validation_set();
  if (insight.replaces_probe && state_.best.epoch == 0) {
    state_.fold_choices.clear();
    state_.kept_epochs.clear();
    state_.first_ranked_epoch = record.epoch;
    state_.best = {};
  }
  ranking_.record(state_, record, model.evaluation,
                  ema ? std::optional(ema->evaluation) : std::nullopt);
  TaskSpec::store_thresholds(state_.task, model.evaluation.thresholds, /*ema=*/false);
  if (ema) TaskSpec::store_thresholds(state_.task, ema->evaluation.thresholds, /*ema=*/true);
  state_.position = {record.epoch + 1, 0};
  log_.summarize(state_.history.back(), state_.best.epoch == record.epoch);
  if (run_.stopped_early())
    spdlog::info("Stopping early: no better {} in {}", name_of(ranking_.metric),
                 counted(spec_.early_stop_epochs, "epoch"));

  if (group_.is_main() && state_.best.epoch == record.epoch)
    examine_best((ema && state_.best.ema ? *ema : model).scored);
  if (group_.is_main() && state_.best.epoch >= 0 && model.evaluation.scores.samples > 0)
    estimate(model, ema, insight);
  Snapshot snapshot = run_.capture();
  if (is_probe) snapshot.optimizer.clear();  // it has taken no step
  if (group_.is_main())
    run_.store.save_epoch(
        std::move(snapshot),
        spec_.recovery_epochs > 0 && state_.position.epoch % spec_.recovery_epochs == 0);
  // After thousands of short epochs, rewriting the results would take longer than an epoch.
  results_lag_ =
      std::ssize(state_.history) > kFewEpochs && since_results_.seconds() < 20 * results_seconds_;
  if (!results_lag_) write();
}

// Scores on other samples cannot be compared.
void EpochResults::follow_validation_set() {
  const std::string before =
      std::exchange(state_.validation_fingerprint, run_.validation_fingerprint);
  const std::string content = std::exchange(state_.validation_content, run_.validation_content);
  // A release that stored no content scored the leaked samples too.
  const bool same_samples = content.empty() ? run_.val_loader.dataset().list()->leaked.empty()
                                            : content == state_.validation_content;
  if ((before.empty() || before == state_.validation_fingerprint) && same_samples) return;
  state_.fold_choices.clear();
  state_.first_ranked_epoch = state_.position.epoch;
  state_.best = {};
  if (const auto file =
          group_.is_main() ? run_.store.keep_best(state_.position.epoch) : std::nullopt)
    spdlog::info("The best model on the earlier validation set stays in {}", *file);
}

void EpochResults::check_health(const Scores& scores) {
  // Short epochs would take many to reach max_skipped_updates.
  const int bad_losses = run_.meter.non_finite_losses_in_a_row();
  if (bad_losses >= std::max<int64_t>(state_.meters.updates, 2) ||
      (bad_losses > 0 && !std::isfinite(scores.loss))) {
    throw_diverged(fmt::format("the loss was not finite in the last {} updates of epoch {}",
                               bad_losses, state_.position.epoch + 1));
  }

  const std::string_view metric = name_of(spec_.metric);
  if (scores.samples > 0 && std::isfinite(scores.loss) && std::isnan(scores[metric])) {
    run_.save_everywhere();
    spec_.origins.refuse("eval.eval_metric",
                         "{} is undefined on these {} validation samples; choose another score, or "
                         "validate on more. The epoch's training is saved",
                         metric, scores.samples);
  }
}

void EpochResults::examine_best(const Scored& scored) {
  const Task& task = run_.learner.task();
  const Dataset& val = run_.val_loader.dataset();
  run_.evaluator().add_intervals(task, scored, state_.best.evaluation.scores);
  write_if_possible("mistakes.json", [&] {
    write_review(
        spec_.folder, state_.best.epoch, task.review(scored, kMistakesListed),
        [&](int64_t i) { return val.name(i); }, [&](int64_t i) { return first_view(val, i); });
  });
}

void EpochResults::estimate(const ScoredSplit& model, const std::optional<ScoredSplit>& ema,
                            const EpochInsight& insight) {
  BestModel& best = state_.best;
  const bool is_new = best.epoch == state_.history.back().epoch;
  // A run of an earlier release has not kept what its first epochs would have shown.
  if (!is_new && best.estimated_by.empty()) return;
  if (folds_.empty()) folds_ = folds_of(*run_.val_loader.dataset().list(), kChoosingFolds);
  const Task& task = run_.learner.task();
  follow_choices(state_.fold_choices, task, model.scored, folds_, spec_.metric, is_new && !best.ema,
                 insight.cross_fitted);
  if (ema)
    follow_choices(state_.fold_choices, task, ema->scored, folds_, spec_.metric,
                   is_new && best.ema);
  if (insight.cross_validated) {
    best.estimate = *insight.cross_validated;
    best.estimated_by = "cross-validation";
  } else if (best.estimated_by != "cross-validation") {
    // A probe's thresholds are not these samples' choice.
    const bool is_probe = state_.history.back().epoch < spec_.probe_epochs() && run_.out_of_fold &&
                          !run_.out_of_fold->samples.empty();
    best.estimate = without_optimism(best.evaluation.scores,
                                     is_probe ? std::vector<FoldChoice>{} : state_.fold_choices);
    best.estimated_by = "validation";
  }
}

void EpochResults::log_conclusion() const {
  if (!group_.is_main()) return;
  TrainingLog::finish(state_.best, spec_.folder);
  note_absent_classes(state_.best.evaluation, run_.specs().task);
  if (spec_.probe == Probe::kFirst && state_.best.epoch == 0 && state_.updates > 0)
    spdlog::info("Fine-tuning did not beat the probe, which stays the best model");
  const int64_t samples = state_.best.evaluation.scores.samples;
  const int64_t rivals = ranking_.rivals_of_best(state_);
  if (rivals == 0 || samples >= kAmpleValidation) return;
  spdlog::info(
      "The validation set, of {} samples, is too small to tell epochs apart: {} more scored within "
      "the best one's interval for {}",
      samples, rivals, kind_of_score(name_of(spec_.metric)).title);
}

void EpochResults::write() {
  const Stopwatch writing;
  if (group_.is_main()) write_results(spec_.folder, state_);
  results_seconds_ = writing.seconds();
  since_results_ = {};
  results_lag_ = false;
}

void EpochResults::write_if_behind() {
  if (results_lag_) write();
}

}  // namespace trainer
