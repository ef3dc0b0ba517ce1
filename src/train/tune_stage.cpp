#include <spdlog/spdlog.h>

#include "core/faults.h"
#include "core/outputs.h"
#include "loader/grid.h"
#include "models/backbone.h"
#include "report/step_history.h"
#include "report/tensorboard.h"
#include "train/blending.h"
#include "train/resume.h"
#include "train/stages.h"
#include "train/unreadable.h"

namespace trainer {
namespace {

bool every(int interval, int64_t count) { return interval > 0 && count % interval == 0; }

class EpochLoop {
 public:
  explicit EpochLoop(Run& run)
      : run_(run),
        spec_(run.specs().run),
        state_(run.state),
        group_(run.runtime.group),
        evaluator_(run.evaluator()),
        events_(spec_.folder / "tensorboard" / "steps", state_.updates + 1),
        steps_(spec_.folder, state_.updates + 1) {
    evaluator_.note_fault = [this](std::exception_ptr fault) { note_fault(std::move(fault)); };
  }

  void run() {
    if (spec_.probe_epochs() > 0 && run_.specs().model.last_blocks > 0 && state_.updates == 0)
      clear_head();
    // One rank cannot take an update back while the others wait for its gradients.
    if (group_.size() > 1)
      run_.batches.shrink_to_fit(run_.learner, run_.train_loader, state_.position.epoch);
    while (!run_.has_all_epochs()) {
      if (!train_epoch() || !finish_epoch()) return save_and_stop();
    }
  }

 private:
  // The probe's head fits the training samples so well that the blocks would have little to learn.
  void clear_head() {
    if (spec_.blends) run_.learner.keep_probe();
    const Backbone backbone(run_.learner.model());
    const LinearHead head = backbone.head();
    backbone.set_head({at::zeros_like(head.weight), at::zeros_like(head.bias)});
    Snapshot cleared;  // an average starts from it too
    cleared.weights = backbone.model().state_dict();
    const std::shared_ptr<ProbeBlend> blend = backbone.model().blend;
    run_.learner.restore(cleared, "the probe");
    backbone.model().blend = blend;
  }

  Rates rates_at(int64_t update) const {
    const int epoch = state_.position.epoch - spec_.probe_epochs();
    const std::vector<std::optional<double>> scores = metrics_by_epoch(state_);
    return {
        run_.schedule.lr_at(epoch, update,
                            std::span(scores).subspan(scores.empty() ? 0 : spec_.probe_epochs())),
        run_.schedule.weight_decay_at(epoch, update)};
  }

  // This, run_updates() and finish_epoch() return false if a signal interrupts them.
  bool train_epoch() {
    for (;;) {
      try {
        return run_updates();
      } catch (const BatchTooLarge& failure) {
        run_.batches.shrink_after(failure, run_.learner);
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
    Loader::Stream stream = run_.train_loader.stream(run_.plans_from(position));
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

    TrainingLog::Epoch progress(run_.results.log(), position.epoch,
                                meters.updates + run_.updates_left(position.samples));
    for (bool last = run_.updates_left(position.samples) == 0; !last;) {
      const Stopwatch step;
      const Rates rates = rates_at(position.samples / run_.batches.layout().global_batch());
      run_.meter.add(run_.learner.update(next_batch, rates));
      meters.images += std::exchange(images, 0);
      position.samples += run_.batches.layout().global_batch();
      ++meters.updates;
      ++state_.updates;
      last = run_.updates_left(position.samples) == 0;
      // Finishing here happens once, even if the run stops before the evaluation is over.
      if (last) finish_updates();

      const bool log_step =
          last || state_.updates == 1 || every(spec_.log_interval, meters.updates);
      if (log_step) run_.meter.read_into(meters);
      if (log_step && group_.is_main()) {
        Json scalars = run_.meter.latest();
        scalars["step_lr"] = rates.lr;
        events_.add(state_.updates, scalars);
        steps_.add(state_.updates, scalars);
      }
      if (log_step && shown && group_.is_main()) {
        write_if_possible("pictures of its batches", [&] {
          save_image(
              result_file(spec_.folder, fmt::format("train-batch-{}.jpg", meters.updates - 1), {},
                          "batch.jpg"),
              image_grid(run_.runtime.upload(*shown).images,
                         run_.specs().model.input.normalization()));
        });
      }
      // Several ranks hear of a fault one update late.
      const Stopwatch waiting;
      note_fault(stream.fault_within(int64_t{run_.batches.layout().accumulation} *
                                     std::min(group_.size(), 2)));
      meters.data_wait_seconds += waiting.seconds();
      const RankAgreement::Flags flags = run_.agreement.after_update(snapshot_is_overdue());
      run_.stop_signal = flags.signal;
      run_.store.poll();
      meters.seconds += step.seconds();
      progress.update(meters, rates.lr,
                      log_step ? std::optional(meters.mean_loss()) : std::nullopt);
      // No snapshot from before a split may be resumed with it.
      const bool was_split = run_.batches.store_if_new();
      if (run_.stop_signal != 0) return false;
      if (was_split || flags.overdue || every(spec_.recovery_updates, state_.updates))
        run_.save_recovery();
    }
    return true;
  }

  void finish_updates() {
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
    const bool scored = spec_.scores_each_epoch || state_.position.epoch + 1 >= run_.total_epochs();
    std::optional<ScoredSplit> model;
    EpochInsight insight;
    if (!scored || !learner.model().blend) {
      model = scored ? score() : ScoredSplit{};
    } else if (std::optional<BlendedEpoch> blended = blend_and_score(run_, evaluator_)) {
      model = std::move(blended->validation);
      insight = {{},
                 std::move(blended->cross_fitted),
                 blended->improves_on_probe && std::isfinite(model->evaluation.scores.loss)};
    }
    if (!model) return false;
    std::optional<ScoredSplit> ema;
    if (scored) learner.with_ema_weights([&] { ema = score(); });
    if (run_.stop_signal != 0) return false;
    run_.results.check_health(model->evaluation.scores);
    run_.results.close_epoch(*model, ema, rates_at(0).lr, evaluating.seconds(), insight);
    return true;
  }

  void note_fault(std::exception_ptr fault) {
    if (!fault || fault_) return;
    fault_ = std::move(fault);
    run_.agreement.note_fault();
  }

  bool snapshot_is_overdue() const {
    const double minutes = spec_.recovery_minutes;
    return minutes > 0 && run_.since_snapshot.seconds() >= 60 * minutes;
  }

  void save_and_stop() {
    const int signal = run_.stop_signal;
    if (signal != RankAgreement::kFault)
      spdlog::info("Saving on signal {} ({}); a second Ctrl-C exits at once", signal,
                   strsignal(signal));
    run_.save_everywhere();
    spdlog::info("Saved {}. The same command{} resumes from there", describe_progress(state_),
                 run_.record.restarts ? ", without --restart," : "");
    run_.results.write_if_behind();
    if (fault_) std::rethrow_exception(fault_);
    if (signal == RankAgreement::kFault) throw Error("another rank cannot load its data");
  }

  Run& run_;
  const RunSpec& spec_;
  RunState& state_;
  const Group& group_;
  Evaluator evaluator_;
  StepEvents events_;
  StepHistory steps_;
  std::exception_ptr fault_;
};

}  // namespace

void tune_stage(Run& run) {
  if (!run.has_all_epochs()) EpochLoop(run).run();
  if (run.stop_signal != 0) return;
  run.store.wait();
  run.results.write_if_behind();
  if (const EpochRecord* last = run.state.just_finished();
      last != nullptr && !std::isfinite(last->eval.loss))
    throw_diverged(run.state.best.epoch < 0 ? "no evaluation gave a finite loss"
                                            : "the last evaluation gave no finite loss");
}

}  // namespace trainer
