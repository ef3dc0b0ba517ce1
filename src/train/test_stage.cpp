#include <spdlog/spdlog.h>

#include "core/folders.h"
#include "infer/feature_cache.h"
#include "infer/testing.h"
#include "report/results.h"
#include "train/stages.h"

namespace trainer {
namespace {

// Scores of other weights or other files must not pass for this run's.
void remove_test(const Run& run) {
  if (!run.runtime.group.is_main() || !fs::remove(run.result("test.json"))) return;
  fs::remove(run.result("predictions.csv"));
  if (run.specs().loader.video) fs::remove(run.result("views.csv"));
}

std::optional<Evaluation> score_test(Run& run, const SampleList& test, Calibration calibration) {
  run.restore_best();
  TaskSpec task = run.learner.task().spec();
  task.thresholds = run.state.best.evaluation.thresholds;
  // A video's views are merged after the head.
  const bool keeps_features =
      run.state.best.epoch < run.specs().run.probe_epochs() && !run.specs().loader.video;
  Evaluator tester = keeps_features
                         ? FeatureCache(run.specs(), Backbone(run.learner.model()), run.evaluator())
                               .evaluator(run.title_for_features("test"))
                         : run.evaluator();
  tester.calibration = std::move(calibration);
  try {
    return test_model(run.learner.model(), *make_task(task), test, std::move(tester), run.runtime,
                      run.result("predictions.csv"),
                      run.specs().loader.video ? run.result("views.csv") : fs::path());
  } catch (const InputError& error) {
    // Images that merely have the usual name do not make a finished run a failed one.
    if (run.specs().run.needs_test) throw;
    spdlog::warn("the test split is not scored: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace

void test_stage(Run& run) {
  const RunState& state = run.state;
  const std::optional<SampleList>& test = run.data().test;
  const fs::path file = run.result("test.json");
  if (state.best.epoch < 0 || (!test && !(run.runtime.group.is_main() && is_file(file)))) return;
  // The weights come first, since a test whose files are gone still holds for them.
  std::string made_from;
  Calibration calibration;
  if (run.runtime.group.is_main()) {
    const Snapshot best = load_snapshot(run.store.best_file());
    calibration = Calibration::from(best.calibration);
    made_from =
        Fingerprint(state.best.epoch, checksum_of(state.best.ema ? best.ema : best.weights)).text();
    if (!test && !has_scores_from(file, made_from)) remove_test(run);
    if (test)
      made_from += run.fingerprint_of_scoring()
                       .add(calibration.made_from)
                       .add(strict_fingerprint(*test))
                       .add(test->leaked)
                       .text();
  }
  if (!test || run.has_current(file, made_from)) return;
  remove_test(run);
  const std::optional<Evaluation> result = score_test(run, *test, std::move(calibration));
  if (!result || !run.runtime.group.is_main()) return;
  const bool is_val = run.data().test_is_val;
  write_scores(file, result->scores, state.updates,
               {{"epoch", state.best.epoch},
                {"split", is_val ? "val" : "test"},
                {"data", content_fingerprint(*test)},
                {"made_from", made_from}});
  spdlog::info("{}: {}", is_val ? "Validation, in all test views" : "Test",
               format_scores(worth_showing(result->scores, result->actual.size())));
  log_each_score(worth_showing(result->scores, result->actual.size()));
}

}  // namespace trainer
