#include <spdlog/spdlog.h>

#include "core/scores.h"
#include "core/system.h"
#include "dataset/split/splitting.h"
#include "infer/feature_cache.h"
#include "loader/collate.h"
#include "runtime/loaders.h"
#include "train/head_fit.h"
#include "train/stages.h"

namespace trainer {
namespace {

struct Stopped : std::exception {};

// Rank 0 does `work` and calls its argument often. The others hear from it each second meanwhile,
// so that none times out, and all stop together. False if they do.
bool on_rank_0(const Evaluator& evaluator,
               const std::function<void(const std::function<void()>&)>& work) {
  const Group& group = evaluator.runtime.group;
  if (!group.is_main()) {
    while (!group.broadcast(std::string()).empty()) {
      if (evaluator.should_stop()) return false;
    }
    return true;
  }
  try {
    Stopwatch silence;
    work([&] {
      if (silence.seconds() < 1) return;
      silence = {};
      group.broadcast(std::string("busy"));
      if (evaluator.should_stop()) throw Stopped();
    });
  } catch (const Stopped&) {
    return false;
  }
  group.broadcast(std::string());
  return true;
}

Examples examples_of(const Features& features, const Dataset& dataset, const SampleList& samples) {
  const std::vector<int> folds = folds_of(samples, HeadFit::kFolds);
  Examples examples{[&](std::span<const int64_t> rows) { return features.read(rows); },
                    [&](std::span<const int64_t> rows) {
                      std::vector<int64_t> labels;
                      for (const int64_t row : rows)
                        labels.push_back(dataset.label(features.samples[row]));
                      return targets_of(dataset, labels, at::kCPU);
                    },
                    {}};
  for (const int64_t sample : features.samples) examples.folds.push_back(folds[sample]);
  return examples;
}

// With few validation samples, cross-validation is the better estimate of the score.
void log_cross_validation(Run& run, Evaluator evaluator, Loader& loader,
                          const KnownOutputs& held_out) {
  evaluator.cached_outputs = [&](Loader&) { return held_out; };
  const auto result =
      evaluator(run.learner.model(), run.learner.task(), loader, Evaluator::Use::kValidation);
  if (!result || !run.runtime.group.is_main()) return;
  const std::string name(name_of(evaluator.metric));
  const double value = result->evaluation.scores[name];
  if (!std::isfinite(value)) return;
  const auto [low, high] = run.learner.task().interval(name, value, result->scored);
  const ScoreKind kind = kind_of_score(name);
  spdlog::info(
      "Cross-validated on the {} training samples: {} {:.4g}{} (95% interval {:.4g} to {:.4g})",
      held_out.samples.size(), kind.title, value, kind.percent ? "%" : "", low, high);
}

struct ProbeResult {
  Meters train;
  ScoredSplit validation;
};

// Returns nothing if it is told to stop.
std::optional<ProbeResult> run_probe(Run& run) {
  const SampleList& samples = run.data().train;
  const Evaluator evaluator = run.evaluator();
  const Stopwatch clock;
  const Specs& specs = run.specs();
  const Group& group = run.runtime.group;
  Classifier& model = run.learner.model();
  const Backbone backbone(model);
  const FeatureCache kept(specs, backbone, evaluator);
  LoaderSpec uncached = specs.loader;
  uncached.cache = CacheKind::kUnset;
  Loader loader = evaluation_loader(uncached, run.runtime, samples);
  const std::optional<Features> features = kept.of(loader, "training");
  if (!features) return std::nullopt;
  const at::Tensor counted = at::tensor(std::ssize(features->samples));
  group.broadcast(counted);
  const auto count = counted.item<int64_t>();
  loader.check_unreadable(loader.dataset().size() - count);
  if (count == 0) throw InputError("none of the training samples is readable");

  const std::shared_ptr<const Task> task = probe_task(specs, run.runtime.device);
  std::optional<HeadFit> fit;
  LinearHead head = backbone.head();
  Meters meters{.updates = 1, .images = count};
  const bool finished = on_rank_0(evaluator, [&](const std::function<void()>& tick) {
    fit.emplace(examples_of(*features, loader.dataset(), samples), *task, head.bias.numel(),
                run.runtime.device, tick);
    spdlog::info("Fitting the head to {} features, with a penalty of {:.6g}{}", backbone.width(),
                 fit->penalty(), fit->validated() ? " that cross-validation chose" : "");
    std::tie(head, meters.loss_sum) = fit->on_all_rows();
  });
  if (!finished) return std::nullopt;
  for (const at::Tensor& part : {head.weight, head.bias}) group.broadcast(part);
  backbone.set_head(head);
  Snapshot fitted;  // an average starts from it too
  fitted.weights = model.state_dict();
  run.learner.restore(fitted, "the probe");
  meters.seconds = clock.seconds();

  const bool shows = fit && fit->validated() && count <= HeadFit::kMaxValidated;
  if (!group.broadcast(std::string(shows ? "yes" : "")).empty())
    log_cross_validation(
        run, evaluator, loader,
        {features->samples, [&](std::span<const int64_t> rows) { return fit->held_out(rows); }});
  std::optional<ScoredSplit> result = kept.evaluator("validation")(
      model, run.learner.task(), run.val_loader, Evaluator::Use::kValidation);
  if (!result) return std::nullopt;
  return ProbeResult{meters, std::move(*result)};
}

}  // namespace

void probe_stage(Run& run) {
  const RunSpec& spec = run.specs().run;
  if (run.state.position.epoch >= spec.probe_epochs()) return;
  const Stopwatch clock;
  // An earlier probe's test would pass for this one's, as both are after no updates.
  if (run.runtime.group.is_main()) fs::remove(spec.folder / "test.json");
  const std::optional<ProbeResult> result = run_probe(run);
  if (!result) {
    spdlog::info("Stopped. The features so far are kept, and the same command goes on from them");
    return;
  }
  run.results.check_health(result->validation.evaluation.scores);
  run.state.meters = result->train;
  run.results.close_epoch(result->validation, std::nullopt, /*lr=*/0,
                          clock.seconds() - result->train.seconds);
}

}  // namespace trainer
