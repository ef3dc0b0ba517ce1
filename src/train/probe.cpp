#include "train/probe.h"

#include <spdlog/spdlog.h>

#include "dataset/split/splitting.h"
#include "infer/feature_cache.h"
#include "loader/collate.h"
#include "resolve/translate.h"
#include "runtime/loaders.h"
#include "train/feature_choice.h"
#include "train/rank_0.h"

namespace trainer {
namespace {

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

// Logs what the fit is doing, at first each second and in the end twice a minute.
HeadFit::Tick with_progress(const std::function<void()>& tick) {
  return [&tick, clock = Stopwatch(), next_line = 1.0](std::string_view step) mutable {
    tick();
    if (clock.seconds() < next_line) return;
    spdlog::info("Fitting the head: {}", step);
    next_line = clock.seconds() + std::clamp(clock.seconds() / 4, 1.0, 30.0);
  };
}

// Such a backbone may know these samples' labels, whichever fold they are in.
bool starts_fine_tuned(const Config& keys) {
  const fs::path file = model_spec(keys).weights.named();
  const std::optional<Snapshot> header = file.empty() ? std::nullopt : try_header(file);
  return header && header->from_trainer && header->state.updates > 0;
}

}  // namespace

Loader plain_training_loader(Run& run) {
  LoaderSpec uncached = run.specs().loader;
  uncached.cache = CacheKind::kUnset;
  return evaluation_loader(uncached, run.runtime, run.data().train);
}

std::optional<FittedProbe> fit_probe(Run& run, std::string_view features_title) {
  const Stopwatch clock;
  const Evaluator evaluator = run.evaluator();
  const Backbone backbone(run.learner.model());
  Loader loader = plain_training_loader(run);
  const std::optional<Features> features =
      FeatureCache(run.specs(), backbone, evaluator).of(loader, features_title);
  if (!features) return std::nullopt;
  const at::Tensor counted = at::tensor(std::ssize(features->samples));
  run.runtime.group.broadcast(counted);
  const auto count = counted.item<int64_t>();
  loader.check_unreadable(loader.dataset().size() - count);
  if (count == 0) throw InputError("none of the training samples is readable");

  FittedProbe probe{backbone.head(), {.updates = 1, .images = count}};
  KnownOutputs out_of_fold;
  const bool finished = on_rank_0(evaluator, [&](const std::function<void()>& tick) {
    const std::shared_ptr<const Task> task = probe_task(run.specs(), run.runtime.device);
    const FeatureChoice choice(examples_of(*features, loader.dataset(), run.data().train),
                               features->plain_width, *task, probe.head.bias.numel(),
                               run.runtime.device, with_progress(tick));
    const HeadFit& fit = choice.fit();
    spdlog::info("Fitting the head to {} features, with a penalty of {:.6g}{}", choice.width(),
                 fit.penalty(), fit.validated() ? " that cross-validation chose" : "");
    std::tie(probe.head, probe.meters.loss_sum) = choice.on_all_rows();
    if (!fit.validated() || count > HeadFit::kMaxValidated) return;
    if (starts_fine_tuned(run.record)) {
      spdlog::info(
          "The backbone may have learned these samples before, so only the validation split scores "
          "the probe");
      return;
    }
    out_of_fold = {features->samples,
                   [all = *features, heads = choice.held_out_heads()](
                       std::span<const int64_t> rows) { return heads(all.read(rows), rows); }};
  });
  if (!finished) return std::nullopt;
  run.out_of_fold = std::move(out_of_fold);
  probe.meters.seconds = clock.seconds();
  return probe;
}

}  // namespace trainer
