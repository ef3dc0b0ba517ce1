#include "train/training.h"

#include <spdlog/spdlog.h>

#include "config/config_file.h"
#include "core/faults.h"
#include "core/outputs.h"
#include "core/text.h"
#include "train/divergence.h"
#include "train/restart.h"
#include "train/stages.h"
#include "train/unreadable.h"

namespace trainer {
namespace {

constexpr std::array kStages{probe_stage,     tune_stage, swa_stage,
                             calibrate_stage, test_stage, teacher_stage};

void announce(const Run& run) {
  const RunSpec& spec = run.specs().run;
  const SolverSpec& solver = run.specs().solver;
  if (run.runtime.group.is_main()) {
    write_if_possible("config.resolved.yaml", [&] {
      write_atomically(result_file(spec.folder, "config.resolved.yaml"),
                       ConfigFile::of(run.record, /*with_defaults=*/true).text());
    });
  }
  if (spec.probe == Probe::kOnly) return;
  spdlog::info("Training: {} {} of {}, {} images each; {} with a {} schedule",
               run.schedule.total_epochs(), run.schedule.total_epochs() == 1 ? "epoch" : "epochs",
               counted(run.updates_left(0), "update"), run.batches.layout().global_batch(),
               solver.optimizer.name, name_of(run.schedule.kind));
  const double updates = run.schedule.total_epochs() * static_cast<double>(run.updates_left(0));
  const double remains = std::pow(solver.ema_decay.value_or(0), updates);
  if (solver.ema_decay && remains > 0.05 && run.runtime.group.is_main()) {
    spdlog::warn(
        "{}: after all {} updates the EMA will still be {:.0f}% initial weights; {:.4g} would "
        "suit this run",
        spec.origins.locate("model.model_ema_decay"), updates, 100 * remains,
        std::max(0.0, 1 - 10 / updates));
  }
}

void begin(Run& run) {
  run.results.write();
  if (!run.has_all_epochs()) {
    announce(run);
    recall_unreadable(run);
  } else if (run.has_other_data) {
    spdlog::warn("this run is already finished, and has not learned from the changed data. {}",
                 ways_to_retrain(run.record));
  } else if (run.specs().run.probe == Probe::kOnly) {
    spdlog::info("This probe is already fitted; finetune.probe=first goes on to fine-tune");
  } else if (run.probe_suffices()) {
    spdlog::info(
        "This probe is already fitted, and good enough; finetune.enough=0 goes on to fine-tune");
  } else {
    spdlog::info("This run is already finished, after {}; raise solver.{} to extend it",
                 counted(run.state.position.epoch, "epoch"),
                 run.stopped_early() ? "early_stop_epochs" : "epochs");
  }
}

int go_through_stages(Run& run) {
  try {
    begin(run);
    for (const auto stage : kStages) {
      stage(run);
      if (run.stop_signal != 0) return run.stop_signal;
    }
    run.results.write();
    run.results.log_conclusion();
    return 0;
  } catch (const DivergedError& error) {
    run.store.wait();
    throw Error("{}. {}", error.what(), way_back_from_divergence(run.state, run.store.best_file()));
  }
}

}  // namespace

int train(const Config& config, const Launch& launch) {
  try {
    Run run(config, launch);
    return go_through_stages(run);
  } catch (const Run::Stopped& stopped) {
    spdlog::info("Stopped. The features so far are kept, and the same command goes on from them");
    return stopped.signal;
  }
}

}  // namespace trainer
