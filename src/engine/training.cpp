#include "trainer/engine/training.h"

#include <spdlog/spdlog.h>

#include "engine/conference.h"
#include "engine/memory.h"
#include "trainer/config/keys.h"
#include "trainer/data/grid.h"
#include "trainer/engine/evaluator.h"
#include "trainer/engine/experiment.h"
#include "trainer/engine/options.h"
#include "trainer/engine/ranking.h"
#include "trainer/engine/reporting.h"
#include "trainer/engine/step_meter.h"
#include "trainer/engine/swa.h"
#include "trainer/report/training_log.h"

namespace trainer {
namespace {

bool every(int interval, int64_t count) { return interval > 0 && count % interval == 0; }

class TrainingLoop {
 public:
  TrainingLoop(Experiment& experiment, const Launch& launch)
      : run_(experiment),
        config_(experiment.config),
        state_(experiment.state),
        group_(experiment.runtime.group),
        schedule_(schedule(config_, run_.layout.global_batch(), updates_left(0))),
        ranking_{config_.eval.eval_metric, config_.solver.checkpoint_hist},
        meter_(group_, config_.solver.max_skipped_updates),
        conference_(group_),
        log_({.epochs = static_cast<int>(schedule_.total_epochs()),
              .updates_per_epoch = updates_left(0),
              .show_bar = launch.rank == 0}) {}

  int run() {
    write_results();
    if (finished()) {
      spdlog::info("This run is already finished, after {} epochs; raise solver.{} to extend it",
                   state_.position.epoch, stopped_early() ? "early_stop_epochs" : "epochs");
    } else {
      announce();
    }
    while (!finished()) {
      if (!train_epoch() || !finish_epoch()) return save_and_stop();
    }
    run_.store.wait();
    if (!state_.history.empty() && std::ranges::all_of(state_.history, [](const EpochRecord& r) {
          return std::isnan(r.metric);
        })) {
      throw_diverged("no evaluation gave a finite loss");
    }
    finish_swa(run_, [&] { return should_stop(); });
    if (signal_ == 0) run_.final_test([&] { return should_stop(); });
    if (signal_ != 0) return signal_;  // both start again from the last epoch's snapshot
    TrainingLog::finish(state_.best, config_.folder);
    return 0;
  }

 private:
  int64_t updates_left(int64_t position) const {
    return run_.layout.updates_left(run_.train_loader.dataset().size(), position);
  }

  Rates rates_at(int64_t update) const {
    const int epoch = state_.position.epoch;
    return {schedule_.lr_at(epoch, update, metrics_by_epoch(state_)),
            schedule_.weight_decay_at(epoch, update)};
  }

  bool stopped_early() const {
    return config_.solver.early_stop_epochs > 0 && state_.position.samples == 0 &&
           ranking_.epochs_since_best(state_) >= config_.solver.early_stop_epochs;
  }

  bool finished() const {
    return state_.position.epoch >= schedule_.total_epochs() || stopped_early();
  }

  void announce() const {
    if (group_.is_main())
      write_atomically(config_.folder / "config.resolved.yaml", to_yaml(config_));
    spdlog::info("Training: {} epochs of {} updates, {} images each; {} with a {} schedule",
                 schedule_.total_epochs(), updates_left(0), run_.layout.global_batch(),
                 config_.solver.opt, name_of(config_.solver.sched));
    const double updates = schedule_.total_epochs() * static_cast<double>(updates_left(0));
    const double remains = std::pow(config_.model.model_ema_decay, updates);
    if (config_.model.model_ema && remains > 0.05 && group_.is_main()) {
      spdlog::warn(
          "{}: after all {} updates the EMA will still be {:.0f}% initial weights; {:.4g} would "
          "suit this run",
          config_.locate("model.model_ema_decay"), updates, 100 * remains,
          std::max(0.0, 1 - 10 / updates));
    }
  }

  // Both return false if a signal interrupts them.
  bool train_epoch() {
    Position& position = state_.position;
    Meters& meters = state_.meters;
    if (const Size size = training_size(config_, position.epoch);
        size != run_.train_loader.dataset().frame_size()) {
      spdlog::info("Training images are now {}x{}", size.height, size.width);
      run_.train_loader.resize(size);
    }
    Loader::Stream stream = run_.train_loader.stream(run_.plans_from(position));
    std::optional<HostBatch> shown;
    const auto next_batch = [&] {
      const Stopwatch waiting;
      std::optional<HostBatch> batch = stream.next();
      TORCH_INTERNAL_ASSERT(batch.has_value());
      meters.data_wait_seconds += waiting.seconds();
      meters.images += batch->size() * group_.size();
      if (config_.augmentation.save_images) shown = batch;
      return std::move(*batch);
    };

    TrainingLog::Epoch progress(log_, position.epoch,
                                meters.updates + updates_left(position.samples));
    for (bool last = updates_left(position.samples) == 0; !last;) {
      const Stopwatch step;
      const Rates rates = rates_at(position.samples / run_.layout.global_batch());
      meter_.add(
          explaining_memory(config_, [&] { return run_.learner.update(next_batch, rates); }));
      position.samples += run_.layout.global_batch();
      ++meters.updates;
      ++state_.updates;
      last = updates_left(position.samples) == 0;
      // Here, so that it happens once even if the run stops before the evaluation is over.
      if (last) settle_weights();

      const bool log_step =
          last || state_.updates == 1 || every(config_.solver.log_interval, meters.updates);
      if (log_step) meter_.read_into(meters);
      if (log_step && shown && group_.is_main()) {
        save_image(config_.folder / fmt::format("train-batch-{}.jpg", meters.updates - 1),
                   image_grid(run_.runtime.upload(*shown).images));
      }
      const Conference::Flags flags = conference_.after_update(snapshot_is_overdue());
      signal_ = flags.signal;
      run_.store.poll();
      meters.seconds += step.seconds();
      progress.update(meters, rates.lr,
                      log_step ? std::optional(meters.mean_loss()) : std::nullopt);
      if (signal_ != 0) return false;
      if (flags.overdue || every(config_.solver.recovery_steps, state_.updates)) save_recovery();
    }
    return true;
  }

  void settle_weights() {
    run_.learner.finish_epoch();
    if (config_.bn.dist_bn == DistBn::kReduce) run_.learner.average_statistics();
    if (is_swa_epoch(config_, state_.position.epoch)) run_.learner.add_to_swa();
  }

  bool finish_epoch() {
    const Stopwatch evaluating;
    Learner& learner = run_.learner;
    learner.broadcast_statistics();
    std::vector<Guess> guesses;
    std::vector<Guess> ema_guesses;
    const auto score = [&](std::vector<Guess>& into) {
      return evaluate(
          learner.model(), run_.val_loader, config_, run_.runtime, [&] { return should_stop(); },
          &into);
    };
    const bool scored =
        config_.eval.during_training || state_.position.epoch + 1 >= schedule_.total_epochs();
    const std::optional<Evaluation> model = scored ? score(guesses) : Evaluation{};
    if (!model) return false;
    std::optional<Evaluation> ema;
    if (scored) learner.with_ema_weights([&] { ema = score(ema_guesses); });
    if (signal_ != 0) return false;

    // Short epochs would take many to reach max_skipped_updates.
    const int bad_losses = meter_.non_finite_losses_in_a_row();
    if (bad_losses >= std::max<int64_t>(state_.meters.updates, 2) ||
        (bad_losses > 0 && !std::isfinite(model->scores.loss))) {
      throw_diverged(fmt::format("the loss was not finite in the last {} updates of epoch {}",
                                 bad_losses, state_.position.epoch));
    }

    EpochRecord record;
    record.epoch = state_.position.epoch;
    record.lr = rates_at(0).lr;
    record.train = std::exchange(state_.meters, {});
    record.eval_seconds = evaluating.seconds();
    ranking_.record(state_, record, *model, ema);
    state_.position = {record.epoch + 1, 0};
    log_.summarize(state_.history.back(), state_.best.epoch == record.epoch);
    if (stopped_early())
      spdlog::info("Stopping early: no better {} in {} epochs", name_of(ranking_.metric),
                   config_.solver.early_stop_epochs);

    if (group_.is_main() && state_.best.epoch == record.epoch)
      note_mistakes(config_.folder, record.epoch, run_.val_loader.dataset(),
                    state_.best.ema ? ema_guesses : guesses);
    Snapshot snapshot = capture();
    if (group_.is_main())
      run_.store.save_epoch(std::move(snapshot),
                            every(config_.solver.recovery_interval, state_.position.epoch));
    write_results();
    return true;
  }

  bool snapshot_is_overdue() const {
    const double minutes = config_.solver.recovery_minutes;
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
    return run_.learner.capture(state_);
  }

  void save_recovery() {
    Snapshot snapshot = capture();
    if (group_.is_main()) run_.store.save_recovery(std::move(snapshot));
  }

  int save_and_stop() {
    const int signal = signal_;
    spdlog::info("Saving on signal {} ({}); a second Ctrl-C exits at once", signal,
                 strsignal(signal));
    save_recovery();
    run_.store.wait();
    conference_
        .now();  // no rank exits before the snapshot is safe: launchers kill the rest when one does
    spdlog::info("Saved at epoch {}, update {}. The same command resumes from there",
                 state_.position.epoch, state_.meters.updates);
    return signal;
  }

  void write_results() const {
    if (group_.is_main()) trainer::write_results(config_.folder, state_);
  }

  Experiment& run_;
  const Config& config_;
  RunState& state_;
  const Group& group_;
  Schedule schedule_;
  Ranking ranking_;
  StepMeter meter_;
  Conference conference_;
  TrainingLog log_;
  Stopwatch since_snapshot_;
  int signal_ = 0;
};

}  // namespace

int train(Config config, const Launch& launch) {
  Experiment experiment(std::move(config), launch);
  return TrainingLoop(experiment, launch).run();
}

}  // namespace trainer
