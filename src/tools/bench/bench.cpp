#include "tools/bench/bench.h"

#include "core/system.h"
#include "device/device.h"
#include "infer/forward_pass.h"
#include "models/profile.h"
#include "resolve/resolve.h"
#include "runtime/gpu_paths.h"
#include "runtime/loaders.h"
#include "train/learner.h"

namespace trainer {
namespace {

Plans going_round(const SolverSpec& solver, const Loader& loader, int64_t images) {
  return endless_plans(loader.dataset().size(), solver.batch_size, solver.seed, images);
}

Timing timed(int64_t images, const std::function<void()>& work) {
  const double cpu_before = process_cpu_seconds();
  const Stopwatch clock;
  work();
  return {images, clock.seconds(), process_cpu_seconds() - cpu_before, peak_memory_bytes()};
}

}  // namespace

Timing time_loader(const Config& config, int64_t images) {
  Resolved resolved = resolve(config, {Request::Job::kTime});
  const Specs& specs = resolved.specs;
  Runtime runtime(specs.compute, specs.model.input, Launch{});
  Loader loader = training_loader(specs.loader, runtime, std::move(resolved.data.train));
  const auto load = [&](int64_t count) {
    Loader::Stream stream = loader.stream(going_round(specs.solver, loader, count));
    while (stream.next()) {
    }
  };
  if (specs.loader.cache != CacheKind::kUnset) load(std::min(images, loader.dataset().size()));
  return timed(images, [&] { load(images); });
}

Timing time_step(const Config& config, int64_t images) {
  Resolved resolved = resolve(config, {Request::Job::kTime});
  const Specs& specs = resolved.specs;
  const SolverSpec& solver = specs.solver;
  Runtime runtime(specs.compute, specs.model.input, Launch{});
  Loader loader = training_loader(specs.loader, runtime, std::move(resolved.data.train));
  HostBatch batch =
      loader.stream(going_round(solver, loader, solver.batch_size)).next().value_or(HostBatch{});
  Learner learner(specs.model, specs.task, solver, runtime);
  const auto run = [&](int64_t updates) {
    for (int64_t i = 0; i < updates; ++i)
      learner.update([&] { return batch; }, {solver.schedule.lr, solver.schedule.weight_decay});
    synchronize(runtime.device);
  };
  run(runtime.device.is_cpu() ? 2 : 5);  // these pick kernels, fault memory in and record
  const int64_t per_update = batch.size() * solver.accumulation;
  const int64_t updates = (images + per_update - 1) / per_update;
  Timing timing = timed(updates * per_update, [&] { run(updates); });
  timing.peak_memory_bytes = peak_memory_bytes(runtime.device);
  timing.replayed = learner.replays();
  if (!runtime.device.is_cpu()) timing.fast_paths = gpu_paths_in_use();
  if (specs.model.script.empty())
    timing.macs_per_image = count_macs(learner.model(), specs.model.input.shape());
  return timing;
}

Timing time_predict(const Config& config, int64_t images) {
  Specs specs = resolve(config, {Request::Job::kBuild}).specs;
  // It needs no data, which is what would say how many classes there are.
  if (specs.model.options.num_classes == 0) specs.model.options.num_classes = 10;
  ComputeSpec compute = specs.compute;
  compute.forward_only = true;
  const Runtime runtime(compute, specs.model.input, Launch{});
  const std::shared_ptr<Classifier> model = build_model(specs.model, runtime.placement());
  std::vector<int64_t> sizes = specs.model.input.shape();
  sizes.insert(sizes.begin(), specs.solver.batch_size);
  at::Tensor noise = at::randn(sizes, runtime.device).to(runtime.input_dtype);
  if (noise.dim() == 4) noise = noise.contiguous(runtime.format);
  ForwardPass forward(*model, runtime);
  const auto run = [&](int64_t passes) {
    for (int64_t i = 0; i < passes; ++i) forward({noise, {}});
    synchronize(runtime.device);
  };
  run(runtime.device.is_cpu() ? 2 : 5);  // these pack the weights, fault memory in and record
  const int64_t passes = (images + sizes[0] - 1) / sizes[0];
  Timing timing = timed(passes * sizes[0], [&] { run(passes); });
  if (specs.model.script.empty())
    timing.macs_per_image = count_macs(*model, specs.model.input.shape());
  return timing;
}

void choose_attention(std::string_view name) {
  at::Context& context = at::globalContext();
  context.setSDPUseFlash(name == "flash");
  context.setSDPUseCuDNN(name == "cudnn");
  context.setSDPUseMemEfficient(name == "efficient");
  context.setSDPUseMath(name == "math");
}

}  // namespace trainer
