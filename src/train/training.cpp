#include "trainer/train/training.h"

#include <spdlog/spdlog.h>

#include "core/faults.h"
#include "core/score_kinds.h"
#include "infer/testing.h"
#include "report/review.h"
#include "report/step_events.h"
#include "report/step_history.h"
#include "train/batch_split.h"
#include "train/conference.h"
#include "train/divergence.h"
#include "train/finishing.h"
#include "train/probe.h"
#include "train/progress_words.h"
#include "train/unreadable.h"
#include "trainer/config/keys.h"
#include "trainer/data/grid.h"
#include "trainer/report/training_log.h"
#include "trainer/train/experiment.h"
#include "trainer/train/ranking.h"
#include "trainer/train/reporting.h"
#include "trainer/train/step_meter.h"
#include "trainer/train/swa.h"

namespace trainer {
namespace {

// With more samples, epochs that score alike are alike for most purposes.
constexpr int64_t kAmpleValidation = 1000;
constexpr int kFewEpochs = 100;

bool every(int interval, int64_t count) { return interval > 0 && count % interval == 0; }

class TrainingLoop {
 public:
  TrainingLoop(Experiment& experiment, const Launch& launch)
      : run_(experiment),
        spec_(experiment.specs().run),
        solver_(experiment.specs().solver),
        state_(experiment.state),
        group_(experiment.runtime.group),
        batches_(experiment.specs(), experiment.runtime, experiment.layout),
        schedule_(solver_.schedule_for(layout().global_batch(), updates_left(0))),
        ranking_{spec_.metric, spec_.kept_best},
        meter_(group_, spec_.max_skipped_updates, run_.learner.task().training_score_names()),
        evaluator_(run_.evaluator([this] { return should_stop(); })),
        conference_(group_),
        log_({.epochs = static_cast<int>(total_epochs()),
              .updates_per_epoch = updates_left(0),
              .show_bar = launch.rank == 0,
              .metric = std::string(name_of(spec_.metric))}),
        events_(spec_.folder / "tensorboard" / "steps", state_.updates + 1),
        steps_(spec_.folder, state_.updates + 1) {
    evaluator_.note_fault = [this](std::exception_ptr fault) { note_fault(std::move(fault)); };
  }

  int run() {
    write_results();
    if (finished() && spec_.probe == Probe::kOnly) {
      spdlog::info("This probe is already fitted; finetune.probe=first goes on to fine-tune");
    } else if (finished()) {
      spdlog::info("This run is already finished, after {} epochs; raise solver.{} to extend it",
                   state_.position.epoch, stopped_early() ? "early_stop_epochs" : "epochs");
    } else {
      announce();
      recall_unreadable(run_);
    }
    if (state_.position.epoch < spec_.probe_epochs() && !probe_epoch()) {
      spdlog::info("Stopped. The features so far are kept, and the same command goes on from them");
      return signal_;
    }
    batches_.follow_stored(run_.learner);
    // One rank cannot take an update back while the others wait for its gradients.
    if (!finished() && group_.size() > 1)
      batches_.shrink_to_fit(run_.learner, run_.train_loader, state_.position.epoch);
    while (!finished()) {
      if (!train_epoch() || !finish_epoch()) return save_and_stop();
    }
    run_.store.wait();
    if (results_lag_) write_results();
    if (const EpochRecord* last = state_.just_finished();
        last != nullptr && !std::isfinite(last->eval.loss))
      throw_diverged(state_.best.epoch < 0 ? "no evaluation gave a finite loss"
                                           : "the last evaluation gave no finite loss");
    finish_swa(run_, layout(), [&] { return should_stop(); });
    if (signal_ == 0) run_.final_test([&] { return should_stop(); });
    if (signal_ == 0) finish_best_model(run_, [&] { return should_stop(); });
    if (signal_ != 0) return signal_;  // all three start again from the last epoch's snapshot
    write_results();
    conclude();
    return 0;
  }

 private:
  const BatchLayout& layout() const { return batches_.layout(); }

  int64_t updates_left(int64_t position) const {
    return layout().updates_left(run_.train_loader.dataset().size(), position);
  }

  double total_epochs() const {
    return spec_.probe_epochs() + (spec_.probe == Probe::kOnly ? 0 : schedule_.total_epochs());
  }

  Rates rates_at(int64_t update) const {
    const int epoch = state_.position.epoch - spec_.probe_epochs();
    const std::vector<std::optional<double>> scores = metrics_by_epoch(state_);
    return {schedule_.lr_at(epoch, update,
                            std::span(scores).subspan(scores.empty() ? 0 : spec_.probe_epochs())),
            schedule_.weight_decay_at(epoch, update)};
  }

  bool stopped_early() const {
    return spec_.early_stop_epochs > 0 && state_.position.samples == 0 &&
           ranking_.epochs_since_best(state_) >= spec_.early_stop_epochs;
  }

  bool finished() const { return state_.position.epoch >= total_epochs() || stopped_early(); }

  void announce() const {
    if (group_.is_main()) {
      write_if_possible("config.resolved.yaml", [&] {
        write_atomically(spec_.folder / "config.resolved.yaml", to_yaml(run_.config));
      });
    }
    if (spec_.probe == Probe::kOnly) return;
    spdlog::info("Training: {} epochs of {} updates, {} images each; {} with a {} schedule",
                 schedule_.total_epochs(), updates_left(0), layout().global_batch(),
                 solver_.optimizer.name, name_of(schedule_.kind));
    const double updates = schedule_.total_epochs() * static_cast<double>(updates_left(0));
    const double remains = std::pow(solver_.ema_decay.value_or(0), updates);
    if (solver_.ema_decay && remains > 0.05 && group_.is_main()) {
      spdlog::warn(
          "{}: after all {} updates the EMA will still be {:.0f}% initial weights; {:.4g} would "
          "suit this run",
          spec_.origins.locate("model.model_ema_decay"), updates, 100 * remains,
          std::max(0.0, 1 - 10 / updates));
    }
  }

  // These three return false if a signal interrupts them.
  bool probe_epoch() {
    const Stopwatch clock;
    // An earlier probe's test would pass for this one's, as both are after no updates.
    if (group_.is_main()) fs::remove(spec_.folder / "test.json");
    const std::optional<ProbeResult> result = run_probe(run_, run_.training_samples(), evaluator_);
    if (!result) return false;
    check_health(result->validation.evaluation.scores);
    state_.meters = result->train;
    close_epoch(result->validation, std::nullopt, clock.seconds() - result->train.seconds);
    return true;
  }

  bool train_epoch() {
    for (;;) {
      try {
        return run_updates();
      } catch (const BatchTooLarge& failure) {
        batches_.shrink_after(failure, run_.learner);
      }
    }
  }

  bool run_updates() {
    Position& position = state_.position;
    Meters& meters = state_.meters;
    const LoaderSpec& loading = run_.specs().loader;
    if (const Size size = loading.progression.size_at(position.epoch, loading.train.size);
        size != run_.train_loader.dataset().frame_size()) {
      spdlog::info("Training images are now {}x{}", size.height, size.width);
      run_.train_loader.resize(size);
    }
    Loader::Stream stream = run_.train_loader.stream(run_.plans_from(position, layout()));
    std::optional<HostBatch> shown;
    int64_t images = 0;
    const auto next_batch = [&] {
      const Stopwatch waiting;
      std::optional<HostBatch> batch = stream.next();
      TORCH_INTERNAL_ASSERT(batch.has_value());
      meters.data_wait_seconds += waiting.seconds();
      images += batch->size() * group_.size();
      if (spec_.saves_images) shown = batch;
      return std::move(*batch);
    };

    TrainingLog::Epoch progress(log_, position.epoch,
                                meters.updates + updates_left(position.samples));
    for (bool last = updates_left(position.samples) == 0; !last;) {
      const Stopwatch step;
      const Rates rates = rates_at(position.samples / layout().global_batch());
      meter_.add(run_.learner.update(next_batch, rates));
      meters.images += std::exchange(images, 0);
      position.samples += layout().global_batch();
      ++meters.updates;
      ++state_.updates;
      last = updates_left(position.samples) == 0;
      // Here, so that it happens once even if the run stops before the evaluation is over.
      if (last) settle_weights();

      const bool log_step =
          last || state_.updates == 1 || every(spec_.log_interval, meters.updates);
      if (log_step) meter_.read_into(meters);
      if (log_step && group_.is_main()) {
        Json scalars = meter_.latest();
        scalars["step_lr"] = rates.lr;
        events_.add(state_.updates, scalars);
        steps_.add(state_.updates, scalars);
      }
      if (log_step && shown && group_.is_main()) {
        write_if_possible("pictures of its batches", [&] {
          save_image(spec_.folder / fmt::format("train-batch-{}.jpg", meters.updates - 1),
                     image_grid(run_.runtime.upload(*shown).images));
        });
      }
      // Several ranks hear of a fault one update late.
      const Stopwatch waiting;
      note_fault(stream.fault_within(int64_t{layout().accumulation} * std::min(group_.size(), 2)));
      meters.data_wait_seconds += waiting.seconds();
      const Conference::Flags flags = conference_.after_update(snapshot_is_overdue());
      signal_ = flags.signal;
      run_.store.poll();
      meters.seconds += step.seconds();
      progress.update(meters, rates.lr,
                      log_step ? std::optional(meters.mean_loss()) : std::nullopt);
      // No snapshot from before a split may be resumed with it.
      const bool was_split = batches_.store_if_new();
      if (signal_ != 0) return false;
      if (was_split || flags.overdue || every(spec_.recovery_updates, state_.updates))
        save_recovery();
    }
    return true;
  }

  void settle_weights() {
    run_.learner.finish_epoch();
    if (spec_.averages_statistics) run_.learner.average_statistics();
    if (spec_.is_swa_epoch(state_.position.epoch)) run_.learner.add_to_swa();
  }

  bool finish_epoch() {
    const Stopwatch evaluating;
    Learner& learner = run_.learner;
    pool_unreadable(run_);
    run_.train_loader.check_unreadable(std::ssize(state_.unreadable));
    learner.broadcast_statistics();
    const auto score = [&] {
      return evaluator_(learner.model(), learner.task(), run_.val_loader,
                        Evaluator::Use::kValidation);
    };
    const bool scored = spec_.scores_each_epoch || state_.position.epoch + 1 >= total_epochs();
    const std::optional<Verdict> model = scored ? score() : Verdict{};
    if (!model) return false;
    std::optional<Verdict> ema;
    if (scored) learner.with_ema_weights([&] { ema = score(); });
    if (signal_ != 0) return false;
    check_health(model->evaluation.scores);
    close_epoch(*model, ema, evaluating.seconds());
    return true;
  }

  void close_epoch(const Verdict& model, const std::optional<Verdict>& ema, double eval_seconds) {
    const bool is_probe = state_.position.epoch < spec_.probe_epochs();
    EpochRecord record;
    record.epoch = state_.position.epoch;
    record.lr = is_probe ? 0 : rates_at(0).lr;
    record.train = std::exchange(state_.meters, {});
    record.eval_seconds = eval_seconds;
    if (model.evaluation.scores.samples > 0) follow_validation_set();
    ranking_.record(state_, record, model.evaluation,
                    ema ? std::optional(ema->evaluation) : std::nullopt);
    TaskSpec::store_thresholds(state_.task, model.evaluation.thresholds, /*ema=*/false);
    if (ema) TaskSpec::store_thresholds(state_.task, ema->evaluation.thresholds, /*ema=*/true);
    state_.position = {record.epoch + 1, 0};
    log_.summarize(state_.history.back(), state_.best.epoch == record.epoch);
    if (stopped_early())
      spdlog::info("Stopping early: no better {} in {} epochs", name_of(ranking_.metric),
                   spec_.early_stop_epochs);

    if (group_.is_main() && state_.best.epoch == record.epoch)
      examine_best((ema && state_.best.ema ? *ema : model).scored);
    Snapshot snapshot = capture();
    if (is_probe) snapshot.optimizer.clear();  // it has taken no step
    if (group_.is_main())
      run_.store.save_epoch(std::move(snapshot),
                            every(spec_.recovery_epochs, state_.position.epoch));
    // After thousands of short epochs, rewriting the results would take longer than an epoch.
    results_lag_ =
        std::ssize(state_.history) > kFewEpochs && since_results_.seconds() < 20 * results_seconds_;
    if (!results_lag_) write_results();
  }

  // Scores on other samples cannot be compared.
  void follow_validation_set() {
    const std::string before =
        std::exchange(state_.validation_fingerprint, run_.validation_fingerprint);
    if (before.empty() || before == state_.validation_fingerprint) return;
    state_.first_ranked_epoch = state_.position.epoch;
    state_.best = {};
    if (const auto file =
            group_.is_main() ? run_.store.keep_best(state_.position.epoch) : std::nullopt)
      spdlog::info("The best model on the earlier validation set stays in {}", *file);
  }

  void note_fault(std::exception_ptr fault) {
    if (!fault || fault_) return;
    fault_ = std::move(fault);
    conference_.note_fault();
  }

  void check_health(const Scores& scores) {
    // Short epochs would take many to reach max_skipped_updates.
    const int bad_losses = meter_.non_finite_losses_in_a_row();
    if (bad_losses >= std::max<int64_t>(state_.meters.updates, 2) ||
        (bad_losses > 0 && !std::isfinite(scores.loss))) {
      throw_diverged(fmt::format("the loss was not finite in the last {} updates of epoch {}",
                                 bad_losses, state_.position.epoch + 1));
    }

    const std::string_view metric = name_of(spec_.metric);
    if (scores.samples > 0 && std::isfinite(scores.loss) && std::isnan(scores[metric])) {
      save_everywhere();
      spec_.origins.refuse(
          "eval.eval_metric",
          "{} is undefined on these {} validation samples; choose another score, or "
          "validate on more. The epoch's training is saved",
          metric, scores.samples);
    }
  }

  void examine_best(const Scored& scored) {
    const Task& task = run_.learner.task();
    const Dataset& val = run_.val_loader.dataset();
    evaluator_.add_intervals(task, scored, state_.best.evaluation.scores);
    write_if_possible("mistakes.json", [&] {
      write_review(
          spec_.folder, state_.best.epoch, task.review(scored, kMistakesListed),
          [&](int64_t i) { return val.name(i); },
          [&](int64_t i) { return load_strip(val, i).crop(Rect::whole(val.frame_size())); });
    });
  }

  void conclude() const {
    TrainingLog::finish(state_.best, spec_.folder);
    note_absent_classes(state_.best.evaluation, run_.specs().task);
    if (spec_.probe == Probe::kFirst && state_.best.epoch == 0)
      spdlog::info("Fine-tuning did not beat the probe, which stays the best model");
    const int64_t samples = state_.best.evaluation.scores.samples;
    const int64_t rivals = ranking_.rivals_of_best(state_);
    if (rivals == 0 || samples >= kAmpleValidation) return;
    spdlog::info(
        "The validation set, of {} samples, is too small to tell epochs apart: {} more scored "
        "within "
        "the best one's interval for {}. The best of many is partly luck, so trust a test split or "
        "data_loader.folds",
        samples, rivals, kind_of_score(name_of(spec_.metric)).title);
  }

  bool snapshot_is_overdue() const {
    const double minutes = spec_.recovery_minutes;
    return minutes > 0 && since_snapshot_.seconds() >= 60 * minutes;
  }

  bool should_stop() {
    run_.store.poll();
    signal_ = conference_.now();
    return signal_ != 0;
  }

  Snapshot capture() {
    meter_.read_into(state_.meters);
    since_snapshot_ = {};
    pool_unreadable(run_);
    return run_.learner.capture(state_);
  }

  void save_recovery() {
    Snapshot snapshot = capture();
    if (group_.is_main()) run_.store.save_recovery(std::move(snapshot));
  }

  // No rank exits before the snapshot is safe: launchers kill the rest when one does.
  void save_everywhere() {
    save_recovery();
    run_.store.wait();
    conference_.now();
  }

  int save_and_stop() {
    const int signal = signal_;
    if (signal != Conference::kFault)
      spdlog::info("Saving on signal {} ({}); a second Ctrl-C exits at once", signal,
                   strsignal(signal));
    save_everywhere();
    spdlog::info("Saved {}. The same command{} resumes from there", describe_progress(state_),
                 run_.config.restarts ? ", without --restart," : "");
    if (results_lag_) write_results();
    if (fault_) std::rethrow_exception(fault_);
    if (signal == Conference::kFault) throw Error("another rank cannot load its data");
    return signal;
  }

  void write_results() {
    const Stopwatch writing;
    if (group_.is_main()) trainer::write_results(spec_.folder, state_);
    results_seconds_ = writing.seconds();
    since_results_ = {};
    results_lag_ = false;
  }

  Experiment& run_;
  const RunSpec& spec_;
  const SolverSpec& solver_;
  RunState& state_;
  const Group& group_;
  BatchSplit batches_;
  Schedule schedule_;
  Ranking ranking_;
  StepMeter meter_;
  Evaluator evaluator_;
  Conference conference_;
  TrainingLog log_;
  StepEvents events_;
  StepHistory steps_;
  Stopwatch since_snapshot_;
  Stopwatch since_results_;
  double results_seconds_ = 0;
  bool results_lag_ = false;
  int signal_ = 0;
  std::exception_ptr fault_;
};

}  // namespace

int train(const Config& config, const Launch& launch) {
  Experiment experiment(config, launch);
  try {
    return TrainingLoop(experiment, launch).run();
  } catch (const DivergedError& error) {
    experiment.store.wait();
    throw Error("{}. {}", error.what(),
                way_back_from_divergence(experiment.state, experiment.store.best_file()));
  }
}

}  // namespace trainer
