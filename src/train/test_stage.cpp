#include <spdlog/spdlog.h>

#include "infer/feature_cache.h"
#include "infer/testing.h"
#include "report/results.h"
#include "train/stages.h"

namespace trainer {

void test_stage(Run& run) {
  const RunState& state = run.state;
  const fs::path& folder = run.specs().run.folder;
  const std::optional<SampleList>& test = run.data().test;
  if (!test || state.best.epoch < 0 || run.has_current(folder / "test.json")) return;
  run.restore_best();
  TaskSpec task = run.learner.task().spec();
  task.thresholds = state.best.evaluation.thresholds;
  std::optional<Evaluation> result;
  // A video's views are merged after the head.
  const bool keeps_features = run.specs().run.probe == Probe::kOnly && !run.specs().loader.video;
  const Evaluator tester =
      keeps_features ? FeatureCache(run.specs(), Backbone(run.learner.model()), run.evaluator())
                           .evaluator("test")
                     : run.evaluator();
  try {
    result = test_model(run.learner.model(), *make_task(task), *test, tester, run.runtime,
                        folder / "predictions.csv");
  } catch (const InputError& error) {
    // Images that merely have the usual name do not make a finished run a failed one.
    if (run.specs().run.needs_test) throw;
    spdlog::warn("the test split is not scored: {}", error.what());
  }
  if (!result || !run.runtime.group.is_main()) return;
  write_scores(folder / "test.json", result->scores, state.updates, {{"epoch", state.best.epoch}});
  spdlog::info("Test: {}", format_scores(result->scores));
  log_each_score(result->scores);
}

}  // namespace trainer
