#include "trainer/engine/swa.h"

#include "trainer/engine/data_setup.h"
#include "trainer/engine/evaluator.h"
#include "trainer/report/results.h"

namespace trainer {
namespace {

bool measure_statistics(Experiment& run, const std::function<bool()>& should_stop) {
  bool has_statistics = false;
  run.learner.model().for_each<BatchNorm>([&](const BatchNorm&) { has_statistics = true; });
  if (!has_statistics) return true;
  Loader::Stream stream = run.train_loader.stream(run.plans_from({run.state.position.epoch, 0}));
  for (int64_t seen = 0; const std::optional<HostBatch> batch = stream.next(); ++seen) {
    if (should_stop()) return false;
    run.learner.observe(*batch, seen);
  }
  run.learner.average_statistics();
  return true;
}

}  // namespace

bool is_swa_epoch(const Config& config, int epoch) {
  const Config::Solver& solver = config.solver;
  return solver.use_swa && epoch >= solver.swa_start &&
         (epoch - solver.swa_start) % solver.swa_freq == 0;
}

void finish_swa(Experiment& run, const std::function<bool()>& should_stop) {
  const fs::path file = run.config.folder / "snapshot" / "model_swa.pth.tar";
  const fs::path scores_file = run.config.folder / "swa.json";
  if (!run.config.solver.use_swa || run.has_current(scores_file)) return;
  const int64_t averaged = run.learner.take_swa_weights();
  if (averaged == 0) {
    spdlog::warn("{}: no epoch was averaged", run.config.locate("solver.swa_start"));
    return;
  }
  if (!measure_statistics(run, should_stop)) return;
  const auto result =
      evaluate(run.learner.model(), run.val_loader, run.config, run.runtime, should_stop);
  if (!result) return;

  const Snapshot whole = run.learner.capture(run.state);
  if (!run.runtime.group.is_main()) return;
  AtomicFile snapshot(file);
  write_snapshot({.state = whole.state,
                  .weights = whole.weights,
                  .ema = {},
                  .optimizer = {},
                  .scaler = {},
                  .rank_statistics = {}},
                 [&](std::string_view part) { snapshot.write(part); });
  snapshot.commit();
  write_scores(scores_file, result->scores, run.state.updates, {{"averaged_epochs", averaged}});
  spdlog::info("SWA of {} epochs: {}, in {}", averaged, format_scores(result->scores), file);
}

}  // namespace trainer
