#include <spdlog/spdlog.h>

#include "core/faults.h"
#include "dataset/split/splitting.h"
#include "infer/calibration.h"
#include "infer/feature_cache.h"
#include "infer/forward_pass.h"
#include "infer/heat_map.h"
#include "report/review.h"
#include "runtime/loaders.h"
#include "task/reliability.h"
#include "train/stages.h"

namespace trainer {
namespace {

constexpr int64_t kMaxHeldOut = 2048;
constexpr size_t kHeatMaps = 12;

// What the best model makes of some samples. Only rank 0 has any.
struct SampleOutputs {
  std::vector<int64_t> samples{};
  at::Tensor outputs{};
  at::Tensor features{};
};

class Calibrator {
 public:
  explicit Calibrator(Run& run)
      : run_(run),
        model_(run.learner.model()),
        task_(run.learner.task()),
        backbone_(Backbone::if_any(model_, run.specs().model.input.shape())),
        evaluator_(run.evaluator()) {}

  void run() {
    const std::optional<SampleOutputs> held_out =
        outputs_for(run_.val_loader, evenly_spaced(run_.val_loader.dataset().size(), kMaxHeldOut));
    const std::optional<SampleOutputs> training =
        held_out && backbone_ ? outputs_for_training() : SampleOutputs{};
    if (!held_out || !training || !run_.runtime.group.is_main()) return;

    Calibration calibration;
    Json additions = Json::object();
    if (!held_out->samples.empty() && !training->samples.empty())
      calibration.summarize(training->features, held_out->features, held_out->outputs.size(1));
    if (!held_out->samples.empty() && find_task(task_.spec().name).labels == LabelKind::kClass)
      additions["calibrated"] = calibrate(*held_out, calibration);
    write_if_possible("mistakes.json", [&] { add_heat_maps(additions); });
    write_if_possible("the best model's calibration", [&] {
      Snapshot best = load_snapshot(run_.store.best_file());
      best.calibration = calibration.stored();
      run_.store.replace_epoch(best);
    });
  }

 private:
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
    if (backbone_ && run_.state.best.epoch < run_.specs().run.probe_epochs())
      return cached_outputs(*backbone_, loader);
    const int64_t outputs = run_.specs().model.options.num_classes;
    ForwardPass forward(model_, run_.runtime, backbone_);
    const auto compute = [&](const Batch& batch) { return forward(batch).rows(task_); };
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
  std::optional<SampleOutputs> cached_outputs(const Backbone& backbone, Loader& loader) const {
    const auto kept = FeatureCache(run_.specs(), backbone, evaluator_).of(loader, "");
    if (!kept) return std::nullopt;
    if (kept->samples.empty()) return SampleOutputs{};
    const int64_t count = std::ssize(kept->samples);
    const std::vector<int64_t> rows =
        evenly_spaced(count, &loader == &run_.val_loader ? kMaxHeldOut : count);
    SampleOutputs seen{.features = kept->read(rows)};
    for (const int64_t row : rows) seen.samples.push_back(kept->samples[row]);
    seen.outputs = backbone.head()(seen.features);
    return seen;
  }

  // Fits the temperature, and returns the report's data on the calibration.
  Json calibrate(const SampleOutputs& held_out, Calibration& calibration) const {
    std::vector<int64_t> labels;
    labels.reserve(held_out.samples.size());
    for (const int64_t sample : held_out.samples)
      labels.push_back(run_.val_loader.dataset().label(sample));
    const double temperature = fit_temperature(held_out.outputs, at::tensor(labels));
    calibration.temperature = temperature;
    spdlog::info("Calibrated on {} validation samples: temperature {:.3g}", labels.size(),
                 temperature);
    const at::Tensor confidences = calibration.confidence(held_out.outputs);
    const at::Tensor guesses = held_out.outputs.argmax(1);
    std::vector<Outcome> outcomes;
    outcomes.reserve(labels.size());
    for (int64_t i = 0; i < std::ssize(labels); ++i) {
      outcomes.push_back({confidences.const_data_ptr<double>()[i],
                          guesses.const_data_ptr<int64_t>()[i] == labels[i]});
    }
    Json review = review_confidence(std::move(outcomes));
    review["temperature"] = temperature;
    return review;
  }

  void add_heat_maps(const Json& additions) const {
    const Dataset& val = run_.val_loader.dataset();
    complete_review(
        run_.specs().run.folder, run_.state.best.epoch, additions,
        {val.size(), [&](int64_t i) { return val.name(i); },
         [&](int64_t i) { return load_strip(val, i).crop(Rect::whole(val.frame_size())); },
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
  std::optional<Backbone> backbone_;
  Evaluator evaluator_;
};

}  // namespace

void calibrate_stage(Run& run) {
  if (run.state.best.epoch < 0) return;
  const Group& group = run.runtime.group;
  const bool is_due = group.is_main() && load_snapshot(run.store.best_file()).calibration.empty();
  if (group.broadcast(std::string(is_due ? "yes" : "")).empty()) return;
  run.restore_best();
  Calibrator(run).run();
  run.should_stop();  // the others wait here for rank 0
}

}  // namespace trainer
