#include <spdlog/spdlog.h>

#include "core/faults.h"
#include "dataset/split/splitting.h"
#include "infer/feature_cache.h"
#include "infer/testing.h"
#include "report/review.h"
#include "train/head_fit.h"
#include "train/optimism.h"
#include "train/probe.h"
#include "train/rank_0.h"
#include "train/stages.h"

namespace trainer {
namespace {

// Scores the training samples' out-of-fold outputs, and saves them. Nothing if there are none.
std::optional<Scored> cross_validate(Run& run) {
  if (!on_rank_0_holds(run.runtime.group, run.out_of_fold && !run.out_of_fold->samples.empty()))
    return std::nullopt;
  Evaluator evaluator = run.evaluator();
  evaluator.cached_outputs = [&](Loader&) { return run.out_of_fold; };
  Loader loader = plain_training_loader(run);
  const Task& task = run.learner.task();
  Scored scored = evaluator(run.learner.model(), task, loader, Evaluator::Use::kValidation)
                      .value_or(ScoredSplit{})
                      .scored;
  if (!run.runtime.group.is_main()) return std::nullopt;
  write_if_possible("out_of_fold.csv", [&] {
    write_predictions(run.result("out_of_fold.csv", "predictions.csv"), task, scored,
                      run.data().train);
  });
  return scored;
}

Scored side_by_side(const Scored& first, const Scored& second) {
  const int64_t rows = std::min(first.digests.size(0), second.digests.size(0));
  const int64_t offset = first.digests.size(1);
  Scored both{at::cat({first.digests.narrow(0, 0, rows), second.digests.narrow(0, 0, rows)}, 1),
              at::cat({first.targets, second.targets}, 1), first.samples, first.thresholds,
              first.groups};
  for (const int64_t sample : second.samples) both.samples.push_back(offset + sample);
  for (const int32_t group : second.groups)
    both.groups.push_back(static_cast<int32_t>(offset) + group);
  return both;
}

// The scores of all samples, each from a head and thresholds that it had no part in.
Scores estimate_from_all(Run& run, const Scored& out_of_fold, const Scored& validation) {
  const Task& task = run.learner.task();
  const Scored all = side_by_side(out_of_fold, validation);
  Scores scores = judge(task, all).scores;
  run.evaluator().add_intervals(task, all, scores);
  if (all.thresholds.empty()) return scores;
  std::vector<int> folds = folds_of(run.data().train, HeadFit::kFolds);
  folds.resize(all.digests.size(1), HeadFit::kFolds);
  std::vector<FoldChoice> choices;
  follow_choices(choices, task, all, folds, run.specs().run.metric, /*is_best=*/true);
  return without_optimism(scores, choices);
}

// Returns the score for the report; null if there is none.
Json log_cross_validation(Run& run, const Scored& scored) {
  const Task& task = run.learner.task();
  const ScoreKind kind = kind_of_score(name_of(run.specs().run.metric));
  const double value = task.score(kind.name, scored);
  if (!std::isfinite(value) || (!scored.thresholds.empty() && kind.name.ends_with("f1")))
    return nullptr;
  const auto [low, high] = task.interval(kind.name, value, scored);
  spdlog::info(
      "Cross-validated on the {} training samples: {} {:.4g}{} (95% interval {:.4g} to {:.4g})",
      scored.samples.size(), kind.title, value, kind.percent ? "%" : "", low, high);
  const std::string name(kind.name);
  return {{name, value}, {"intervals", {{name, {low, high}}}}};
}

// Returns false if it is told to stop.
bool run_probe(Run& run) {
  const std::optional<FittedProbe> probe = fit_probe(run, run.title_for_features("training"));
  if (!probe) return false;
  const Stopwatch evaluating;
  Classifier& model = run.learner.model();
  const Backbone backbone(model);
  for (const at::Tensor& part : {probe->head.weight, probe->head.bias})
    run.runtime.group.broadcast(part);
  backbone.set_head(probe->head);
  Snapshot fitted;  // an average starts from it too
  fitted.weights = model.state_dict();
  run.learner.restore(fitted, "the probe");

  const std::optional<Scored> out_of_fold = cross_validate(run);
  Evaluator evaluator = FeatureCache(run.specs(), backbone, run.evaluator())
                            .evaluator(run.title_for_features("validation"));
  if (out_of_fold) evaluator.thresholds = out_of_fold->thresholds;
  const Json cross_validated = out_of_fold ? log_cross_validation(run, *out_of_fold) : Json();
  const std::optional<ScoredSplit> validation =
      evaluator(model, run.learner.task(), run.val_loader, Evaluator::Use::kValidation);
  if (!validation) return false;
  run.results.check_health(validation->evaluation.scores);
  run.state.meters = probe->meters;
  // The user's own validation split may be of another source, and then says more than all the rest.
  const bool pools = out_of_fold && !run.data().divided_from.empty();
  run.results.close_epoch(
      *validation, std::nullopt, /*lr=*/0, evaluating.seconds(),
      {pools ? std::optional(estimate_from_all(run, *out_of_fold, validation->scored))
             : std::nullopt});
  if (!cross_validated.is_null() && !pools) {
    write_if_possible("mistakes.json", [&] {
      complete_review(run.specs().run.folder, 0, {{"cross_validated", cross_validated}}, {});
    });
  }
  // Only rank 0 has made the estimate, on which all must agree whether to go on.
  Scores& estimate = run.state.best.estimate;
  if (const Group& group = run.runtime.group; group.size() > 1)
    estimate = Json::parse(group.broadcast(Json(estimate).dump()));
  if (run.probe_suffices())
    spdlog::info(
        "The probe leaves little to gain, so no fine-tuning follows; finetune.enough=0 goes on");
  return true;
}

}  // namespace

void probe_stage(Run& run) {
  if (run.state.position.epoch >= run.specs().run.probe_epochs() || run_probe(run)) return;
  spdlog::info("Stopped. The features so far are kept, and the same command goes on from them");
}

}  // namespace trainer
