#include <spdlog/spdlog.h>

#include "core/text.h"
#include "infer/evaluator.h"
#include "report/results.h"
#include "train/stages.h"

namespace trainer {
namespace {

bool measure_statistics(Run& run) {
  bool has_statistics = false;
  run.learner.model().for_each<BatchNorm>([&](const BatchNorm&) { has_statistics = true; });
  if (!has_statistics) return true;
  Loader::Stream stream = run.train_loader.stream(run.plans_from({run.state.position.epoch, 0}));
  for (int64_t seen = 0; const std::optional<HostBatch> batch = stream.next(); ++seen) {
    if (run.should_stop()) return false;
    run.learner.update_statistics(*batch, seen);
  }
  run.learner.average_statistics();
  return true;
}

}  // namespace

void swa_stage(Run& run) {
  const RunSpec& spec = run.specs().run;
  const fs::path file = spec.folder / "snapshot" / "model_swa.pth.tar";
  if (!spec.swa_start) return;
  const fs::path scores_file = run.result("swa.json");
  Fingerprint made_from = run.fingerprint_of_scoring();
  made_from.add(checksum_of(run.learner.model().state_dict()))
      .add(run.validation_content)
      .add(run.state.data_fingerprint);
  if (run.has_current(scores_file, made_from.text())) return;
  const int64_t averaged = run.learner.take_swa_weights();
  if (averaged == 0) {
    spdlog::warn("{}: no epoch was averaged", spec.origins.locate("solver.swa_start"));
    return;
  }
  if (!measure_statistics(run)) return;
  const Evaluator evaluate = run.evaluator();
  const Task& task = run.learner.task();
  std::optional<ScoredSplit> result =
      evaluate(run.learner.model(), task, run.val_loader, Evaluator::Use::kValidation);
  if (!result) return;

  Snapshot whole = run.learner.capture(run.state);
  if (!run.runtime.group.is_main()) return;
  Scores& scores = result->evaluation.scores;
  evaluate.add_intervals(task, result->scored, scores);
  TaskSpec::store_thresholds(whole.state.task, result->evaluation.thresholds, /*ema=*/false);
  AtomicFile snapshot(file);
  write_snapshot({.state = whole.state,
                  .weights = whole.weights,
                  .ema = {},
                  .optimizer = {},
                  .scaler = {},
                  .rank_statistics = {}},
                 [&](std::string_view part) { snapshot.write(part); });
  snapshot.commit();
  write_scores(scores_file, scores, run.state.updates,
               {{"averaged_epochs", averaged}, {"made_from", made_from.text()}});
  spdlog::info("SWA of {}: {}, in {}", counted(averaged, "epoch"), format_scores(scores), file);
}

}  // namespace trainer
