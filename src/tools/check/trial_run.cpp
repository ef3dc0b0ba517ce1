#include "tools/check/trial_run.h"

#include "core/outputs.h"
#include "core/system.h"
#include "core/text.h"
#include "dataset/split/splitting.h"
#include "infer/forward_pass.h"
#include "loader/grid.h"
#include "pretrained/model_source.h"
#include "pretrained/trained.h"
#include "pretrained/weights.h"
#include "runtime/loaders.h"
#include "train/batch_split.h"
#include "train/head_fit.h"
#include "train/learner.h"

namespace trainer {
namespace {

// The first runs pick kernels and fault memory in.
double seconds_for(at::Device device, const std::function<void()>& work) {
  const int runs = device.is_cpu() ? 1 : 5;
  for (int i = 0; i < runs; ++i) work();
  synchronize(device);
  const Stopwatch clock;
  for (int i = 0; i < 2 * runs; ++i) work();
  synchronize(device);
  return clock.seconds() / (2 * runs);
}

// Times one pass of the fit. How many it takes depends on the data; these are usual counts.
double seconds_to_fit(const Backbone& backbone, int64_t samples, at::Device device) {
  constexpr int64_t kPassesToValidate = 3000;
  constexpr int64_t kPassesToFit = 60;
  const int64_t rows = std::min<int64_t>(samples, 1024);
  const at::Tensor features = at::ones({rows, backbone.width()}, device);
  const at::Tensor weight = backbone.head().weight.to(device);
  const double pass =
      seconds_for(device, [&] { features.mm(weight.t()).log_softmax(1).exp().t().mm(features); });
  return pass / static_cast<double>(rows) *
         static_cast<double>(kPassesToValidate * std::min(samples, HeadFit::kMaxValidated) +
                             kPassesToFit * samples);
}

fs::path save_batch(const Specs& specs, const Runtime& runtime, const HostBatch& batch,
                    const char* name) {
  fs::path picture = result_file(specs.run.folder, name, {}, "batch.jpg");
  save_image(picture, image_grid(runtime.upload(batch).images, specs.model.input.normalization()));
  return picture;
}

}  // namespace

void show_input(const Specs& specs, const Runtime& runtime, Loader& loader,
                std::span<const FileFacts> files, const Print& print) {
  const EvalTransform& transform = specs.loader.eval;
  double kept = 0;
  double count = 0;
  for (const FileFacts& file : files) {
    if (!file.failure.empty()) continue;
    const Size resized = transform.resized_size(file.size);
    kept += std::min(1.0, static_cast<double>(transform.size.width) / resized.width) *
            std::min(1.0, static_cast<double>(transform.size.height) / resized.height);
    ++count;
  }
  const double percent = std::round(100 * kept / count);
  const int64_t samples = loader.dataset().size();
  std::optional<BatchPlan> plan = BatchPlan{evenly_spaced(samples, 16)};
  const std::optional<HostBatch> batch =
      loader.stream([&] { return std::exchange(plan, {}); }).next();
  if (!batch || batch->size() == 0) return;
  print(fmt::format(
      "In prediction the model sees {}: {}",
      percent == 100
          ? "the whole picture"
          : fmt::format("{}% of a picture; crop_mode: squash with crop_pct: 1 keeps all", percent),
      save_batch(specs, runtime, *batch, "check-input.jpg")));
}

void try_probe(const Specs& specs, const Runtime& runtime, Loader& loader, int64_t samples,
               const Print& print) {
  const auto model = load_initial_backbone(specs.model, runtime.placement());
  const Backbone backbone =
      specs.run.origins.blaming("finetune.probe", [&] { return Backbone(*model); });
  const int64_t rows =
      std::min(evaluation_batch(runtime, loader.dataset()), loader.dataset().size());
  Loader::Stream stream = loader.stream(endless_plans(loader.dataset().size(), rows, 0));
  ForwardPass forward(*model, runtime, backbone);
  std::optional<HostBatch> shown;
  const double seconds = seconds_for(runtime.device, [&] {
    const std::optional<HostBatch> batch = stream.next();
    if (!batch || batch->size() == 0) return;
    shown = batch;
    if (!forward(runtime.upload(*batch, runtime.input_dtype))
             .features.isfinite()
             .all()
             .item<bool>())
      throw InputError(
          "the features are not finite; look at the starting weights, and try without amp");
  });
  if (shown && specs.run.probe == Probe::kOnly)
    print(fmt::format("A batch: {}", save_batch(specs, runtime, *shown, "check-batch.jpg")));
  print(fmt::format(
      "Time in one process: about {} for the probe's features, less any that are kept, and {} to "
      "fit its head",
      format_duration(seconds * static_cast<double>(samples) / static_cast<double>(rows)),
      format_duration(seconds_to_fit(backbone, loader.dataset().size(), runtime.device))));
}

void try_steps(const Specs& specs, const Runtime& runtime, Loader& train, Loader& val,
               const Print& print) {
  const SolverSpec& solver = specs.solver;
  const int64_t samples = train.dataset().size();
  Learner learner(specs.model, specs.task, solver, runtime);
  if (const fs::path file = initial_weights_file(specs.model.weights); !file.empty())
    copy_state(initial_weights(specs.model, specs.task, file, learner.model()),
               learner.model().state_dict(), file.string());

  BatchSplit batches(specs, runtime, checked_layout(solver, runtime.group, samples));
  batches.follow_stored(learner);
  batches.shrink_to_fit(learner, train, /*epoch=*/0);
  const BatchLayout layout = batches.layout();
  Loader::Stream stream = train.stream(endless_plans(samples, layout.batch_size, solver.seed));
  const auto next_batch = [&] { return stream.next().value_or(HostBatch{}); };
  print(fmt::format("An augmented batch: {}",
                    save_batch(specs, runtime, next_batch(), "check-batch.jpg")));

  const auto step = [&] {
    try {
      return learner.update(next_batch, {});
    } catch (const BatchTooLarge& failure) {
      throw batches.advice_after(failure);
    }
  };
  // With no learning rate, nothing but the weights, the data or the precision can be at fault.
  if (!step()[Learner::kLoss].isfinite().item<bool>())
    throw InputError(
        "the first loss is not finite; look at the starting weights, and try without amp");
  const double update = seconds_for(runtime.device, step);
  learner.finish_epoch();
  const int64_t batch = std::min(evaluation_batch(runtime, val.dataset()), val.dataset().size());
  Loader::Stream scored = val.stream(endless_plans(val.dataset().size(), batch, 0));
  ForwardPass forward(learner.model(), runtime);
  const double evaluation = seconds_for(runtime.device, [&] {
    if (const auto loaded = scored.next(); loaded && loaded->size() > 0)
      forward(runtime.upload(*loaded, runtime.input_dtype));
  });
  const int64_t updates = layout.updates_left(samples, 0);
  const double epoch =
      update * static_cast<double>(updates) +
      evaluation * static_cast<double>(specs.run.scores_each_epoch ? val.dataset().size() : 0) /
          static_cast<double>(batch) * (learner.has_ema() ? 2 : 1);
  const double epochs = solver.schedule_for(layout.global_batch(), updates).total_epochs();
  print(fmt::format("Time in one process: about {} for an epoch, and {} for all {}",
                    format_duration(epoch), format_duration(epoch * epochs), epochs));
  print(fmt::format("Memory on {}: about {:.1f} GiB, besides any cache", runtime.device.str(),
                    static_cast<double>(peak_memory_bytes(runtime.device)) / (1 << 30)));
}

}  // namespace trainer
