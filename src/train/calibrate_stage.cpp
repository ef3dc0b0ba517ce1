#include <spdlog/spdlog.h>

#include "core/faults.h"
#include "core/folders.h"
#include "dataset/split/splitting.h"
#include "infer/calibration.h"
#include "infer/feature_cache.h"
#include "infer/forward_pass.h"
#include "infer/heat_map.h"
#include "report/review.h"
#include "runtime/loaders.h"
#include "task/reliability.h"
#include "train/head_fit.h"
#include "train/probe.h"
#include "train/rank_0.h"
#include "train/stages.h"

namespace trainer {
namespace {

constexpr size_t kHeatMaps = 12;

// What the best model makes of some samples. Only rank 0 has any.
struct SampleOutputs {
  std::vector<int64_t> samples{};
  at::Tensor outputs{};
  at::Tensor features{};
};

at::Tensor labels_at(const SampleList& list, const std::vector<int64_t>& samples) {
  return at::tensor(list.labels).to(at::kLong).index_select(0, at::tensor(samples));
}

std::vector<int32_t> groups_at(const SampleList& list, const std::vector<int64_t>& samples) {
  const std::vector<int32_t> all = group_numbers(list);
  std::vector<int32_t> some;
  for (size_t i = 0; i < samples.size() && !all.empty(); ++i) some.push_back(all[samples[i]]);
  return some;
}

class Calibrator {
 public:
  explicit Calibrator(Run& run)
      : run_(run),
        model_(run.learner.model()),
        task_(run.learner.task()),
        // Blocks that have learned the classes draw foreign pictures towards them too.
        last_blocks_(run.state.best.epoch < run.specs().run.probe_epochs()
                         ? 0
                         : run.specs().model.last_blocks),
        backbone_(Backbone::if_any(model_, run.specs().model.input.shape(), last_blocks_)),
        evaluator_(run.evaluator()) {}

  void run(int64_t made_from) {
    const std::optional<SampleOutputs> validation =
        outputs_for(run_.val_loader, validation_samples());
    const std::optional<SampleOutputs> training =
        validation && backbone_ ? outputs_for_training() : SampleOutputs{};
    if (!validation || !training) return;
    const bool has_classes = find_task(task_.spec().name).labels == LabelKind::kClass;
    const bool wants_folds =
        has_classes && is_probe() && std::ssize(run_.data().train.paths) <= HeadFit::kMaxValidated;
    if (wants_folds && !run_.out_of_fold && !fit_probe(run_, "")) return;
    if (!run_.runtime.group.is_main()) return;

    Calibration calibration{.last_blocks = last_blocks_, .made_from = made_from};
    Json additions = Json::object();
    if (!validation->samples.empty() && !training->samples.empty())
      calibration.fit_unknown(training->features,
                              groups_at(run_.data().exemplars, training->samples),
                              validation->features, is_probe());
    if (!validation->samples.empty() && has_classes) {
      const LabelledOutputs held_out = labelled(*validation, wants_folds);
      additions["calibrated"] = calibrate(held_out, calibration);
      choose_operating_point(held_out, calibration);
    }
    write_if_possible("mistakes.json", [&] { add_heat_maps(additions); });
    write_if_possible("the best model's calibration", [&] {
      Snapshot best = load_snapshot(run_.store.best_file());
      best.calibration = calibration.stored();
      run_.store.replace_epoch(best);
    });
  }

 private:
  bool is_probe() const {
    return backbone_ && run_.state.best.epoch < run_.specs().run.probe_epochs();
  }

  // An operating point needs every abnormal sample that it can get. Memory stays linear in the
  // classes.
  int64_t most_samples() const {
    return std::clamp<int64_t>((1 << 22) / run_.specs().model.options.num_classes, 512,
                               run_.specs().run.normal_class.empty() ? 2048 : 32'768);
  }

  std::vector<int64_t> validation_samples() const {
    const SampleList& list = *run_.val_loader.dataset().list();
    std::vector<int64_t> samples = evenly_spaced(std::ssize(list.paths), most_samples());
    const auto is_leaked = [&](int64_t sample) {
      return !list.leaked.empty() && list.leaked[sample] != 0;
    };
    if (!std::ranges::all_of(samples, is_leaked)) std::erase_if(samples, is_leaked);
    return samples;
  }

  std::optional<SampleOutputs> outputs_for_training() const {
    LoaderSpec loading = run_.specs().loader;
    loading.cache = CacheKind::kUnset;
    loading.max_unreadable = 1;
    Loader loader = evaluation_loader(loading, run_.runtime, run_.data().exemplars);
    return outputs_for(loader, evenly_spaced(loader.dataset().size(), loader.dataset().size()));
  }

  // Returns nothing if it is told to stop.
  std::optional<SampleOutputs> outputs_for(Loader& loader,
                                           const std::vector<int64_t>& samples) const {
    if (is_probe()) return cached_outputs(Backbone(model_), loader, samples);
    // Of training samples only the features are wanted, and the trunk may have kept their source.
    FrozenTrunk* trunk = &loader != &run_.val_loader ? run_.learner.trunk() : nullptr;
    const bool recalls = trunk != nullptr && backbone_ && run_.runtime.device.is_cpu() &&
                         trunk->layers().size() == backbone_->trunk().size();
    const int64_t outputs = recalls ? 0 : run_.specs().model.options.num_classes;
    ForwardPass forward(model_, run_.runtime, backbone_);
    const auto compute = [&](const Batch& batch) {
      if (!recalls) return forward(batch).rows(task_);
      const Autocast autocast(run_.runtime.device, run_.runtime.amp_dtype);
      return backbone_->pooled(trunk->outputs(batch.images))
          .unflatten(0, {batch.views, -1})
          .mean(0);
    };
    SampleOutputs seen;
    std::vector<at::Tensor> parts;
    const auto keep = [&](std::span<const int64_t> readable, const at::Tensor& rows) {
      seen.samples.insert(seen.samples.end(), readable.begin(), readable.end());
      parts.push_back(rows);
    };
    const RowComputation recipe{.title = "Calibrating",
                                .width = outputs + (backbone_ ? backbone_->width() : 0),
                                .compute = compute,
                                .quiet_seconds = 10,
                                .skips_non_finite = true};
    if (!compute_rows(recipe, loader, samples, evaluator_, keep)) return std::nullopt;
    if (parts.empty()) return seen;
    const at::Tensor rows = at::cat(parts);
    return SampleOutputs{seen.samples, rows.slice(1, 0, outputs), rows.slice(1, outputs)};
  }

  // A probe has kept its features.
  std::optional<SampleOutputs> cached_outputs(const Backbone& backbone, Loader& loader,
                                              const std::vector<int64_t>& samples) const {
    const auto kept = FeatureCache(run_.specs(), backbone, evaluator_).of(loader, "");
    if (!kept) return std::nullopt;
    SampleOutputs seen;
    std::vector<int64_t> rows;
    for (int64_t row = 0; row < std::ssize(kept->samples); ++row) {
      if (!std::ranges::binary_search(samples, kept->samples[row])) continue;
      rows.push_back(row);
      seen.samples.push_back(kept->samples[row]);
    }
    if (rows.empty()) return seen;
    const at::Tensor features = kept->read(rows);
    seen.features = features.slice(1, 0, kept->plain_width);
    if (&loader == &run_.val_loader) seen.outputs = backbone.head()(features);
    return seen;
  }

  // A probe's out-of-fold outputs fill the room that the validation samples leave.
  LabelledOutputs labelled(const SampleOutputs& validation, bool with_folds) const {
    const SampleList& val = *run_.val_loader.dataset().list();
    LabelledOutputs all{validation.outputs, labels_at(val, validation.samples),
                        groups_at(val, validation.samples)};
    const KnownOutputs known =
        with_folds ? run_.out_of_fold.value_or(KnownOutputs{}) : KnownOutputs{};
    const std::vector<int64_t> rows =
        evenly_spaced(std::ssize(known.samples), most_samples() - std::ssize(validation.samples));
    if (rows.empty()) return all;
    std::vector<int64_t> samples;
    samples.reserve(rows.size());
    for (const int64_t row : rows) samples.push_back(known.samples[row]);
    all.logits = at::cat({all.logits, known.of(rows)});
    all.labels = at::cat({all.labels, labels_at(run_.data().train, samples)});
    for (const int32_t group : groups_at(run_.data().train, samples))
      all.groups.push_back(static_cast<int32_t>(val.paths.size()) + group);
    return all;
  }

  // How much more training counted each class than it occurs; empty if it counted all alike.
  std::vector<double> class_weights() const {
    std::vector<double> weights = run_.specs().solver.loss.criterion.class_weights;
    if (!run_.specs().loader.balanced || is_probe()) return weights;
    const std::vector<int64_t> sizes =
        class_sizes(*run_.train_loader.dataset().list(), run_.specs().model.options.num_classes);
    weights.resize(sizes.size(), 1);
    for (size_t i = 0; i < sizes.size(); ++i)
      weights[i] /= static_cast<double>(std::max<int64_t>(sizes[i], 1));
    return weights;
  }

  // Returns the report's data on the calibration.
  Json calibrate(const LabelledOutputs& held_out, Calibration& calibration) const {
    calibration.fit_confidence(held_out, class_weights());
    const double temperature = calibration.temperature.value_or(1);
    spdlog::info("Calibrated on {} held-out samples: temperature {:.3g}", held_out.labels.numel(),
                 temperature);
    const std::vector<Outcome> outcomes = calibration.outcomes(held_out);
    Json review = review_confidence(outcomes);
    review.update({{"temperature", temperature}, {"ece", calibration_error(outcomes)}});
    return review;
  }

  void choose_operating_point(const LabelledOutputs& held_out, Calibration& calibration) const {
    const RunSpec& spec = run_.specs().run;
    const fs::path file = run_.result("operating_point.json");
    if (spec.normal_class.empty()) {
      fs::remove(file);
      return;
    }
    const ClassNames& classes = task_.spec().classes;
    OperatingPoint point{std::ranges::find(classes, spec.normal_class) - classes.begin(),
                         spec.max_miss_rate};
    Json result{{"normal_class", spec.normal_class}, {"epoch", run_.state.best.epoch}};
    result.update(choose_threshold(point, held_out));
    calibration.operating_point = point;
    write_if_possible("operating_point.json",
                      [&] { write_atomically(file, result.dump(2) + '\n'); });
  }

  void add_heat_maps(const Json& additions) const {
    const Dataset& val = run_.val_loader.dataset();
    complete_review(run_.specs().run.folder, run_.state.best.epoch, additions,
                    {val.size(), [&](int64_t i) { return val.name(i); },
                     [&](int64_t i) { return first_view(val, i); },
                     [&](int64_t i) { return heat_map(i); }, kHeatMaps});
  }

  Image heat_map(int64_t sample) const {
    std::optional<BatchPlan> plan = BatchPlan{{sample}};
    Loader::Stream stream = run_.val_loader.stream([&] { return std::exchange(plan, {}); });
    const std::optional<HostBatch> batch = stream.next();
    if (!batch || batch->size() == 0) throw InputError("it is unreadable");
    const Runtime& runtime = run_.runtime;
    const at::Tensor outputs =
        ForwardPass(model_, runtime)(runtime.upload(*batch, runtime.input_dtype))
            .merged_logits(task_)
            .cpu();
    return draw_heat_maps(model_, task_, *batch, outputs, runtime)[0].crop(
        Rect::whole(run_.val_loader.dataset().frame_size()));
  }

  Run& run_;
  Classifier& model_;
  const Task& task_;
  int last_blocks_;
  std::optional<Backbone> backbone_;
  Evaluator evaluator_;
};

}  // namespace

void calibrate_stage(Run& run) {
  if (run.state.best.epoch < 0) return;
  const Group& group = run.runtime.group;
  const auto made_from = static_cast<int64_t>(run.fingerprint_of_scoring()
                                                  .add(run.validation_content)
                                                  .add(run.state.data_fingerprint)
                                                  .value());
  const bool is_due =
      group.is_main() &&
      (Calibration::from(load_snapshot(run.store.best_file()).calibration).made_from != made_from ||
       (!run.specs().run.normal_class.empty() && !is_file(run.result("operating_point.json"))));
  if (!on_rank_0_holds(group, is_due)) return;
  run.restore_best();
  Calibrator(run).run(made_from);
  if (run.stop_signal == 0) run.should_stop();  // the others wait here for rank 0
}

}  // namespace trainer
