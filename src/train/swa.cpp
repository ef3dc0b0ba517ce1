#include "trainer/train/swa.h"

#include <spdlog/spdlog.h>

#include "infer/evaluator.h"
#include "trainer/report/results.h"

namespace trainer {
namespace {

bool measure_statistics(Experiment& run, const BatchLayout& layout,
                        const std::function<bool()>& should_stop) {
  bool has_statistics = false;
  run.learner.model().for_each<BatchNorm>([&](const BatchNorm&) { has_statistics = true; });
  if (!has_statistics) return true;
  Loader::Stream stream =
      run.train_loader.stream(run.plans_from({run.state.position.epoch, 0}, layout));
  for (int64_t seen = 0; const std::optional<HostBatch> batch = stream.next(); ++seen) {
    if (should_stop()) return false;
    run.learner.observe(*batch, seen);
  }
  run.learner.average_statistics();
  return true;
}

}  // namespace

void finish_swa(Experiment& run, const BatchLayout& layout,
                const std::function<bool()>& should_stop) {
  const RunSpec& spec = run.specs().run;
  const fs::path file = spec.folder / "snapshot" / "model_swa.pth.tar";
  const fs::path scores_file = spec.folder / "swa.json";
  if (!spec.swa_start || run.has_current(scores_file)) return;
  const int64_t averaged = run.learner.take_swa_weights();
  if (averaged == 0) {
    spdlog::warn("{}: no epoch was averaged", spec.origins.locate("solver.swa_start"));
    return;
  }
  if (!measure_statistics(run, layout, should_stop)) return;
  const Evaluator evaluate = run.evaluator(should_stop);
  const Task& task = run.learner.task();
  std::optional<Verdict> verdict =
      evaluate(run.learner.model(), task, run.val_loader, Evaluator::Use::kValidation);
  if (!verdict) return;

  Snapshot whole = run.learner.capture(run.state);
  if (!run.runtime.group.is_main()) return;
  Scores& scores = verdict->evaluation.scores;
  evaluate.add_intervals(task, verdict->scored, scores);
  TaskSpec::store_thresholds(whole.state.task, verdict->evaluation.thresholds, /*ema=*/false);
  AtomicFile snapshot(file);
  write_snapshot({.state = whole.state,
                  .weights = whole.weights,
                  .ema = {},
                  .optimizer = {},
                  .scaler = {},
                  .rank_statistics = {}},
                 [&](std::string_view part) { snapshot.write(part); });
  snapshot.commit();
  write_scores(scores_file, scores, run.state.updates, {{"averaged_epochs", averaged}});
  spdlog::info("SWA of {} epochs: {}, in {}", averaged, format_scores(scores), file);
}

}  // namespace trainer
