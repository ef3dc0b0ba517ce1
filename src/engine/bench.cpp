#include "trainer/engine/bench.h"

#include "trainer/core/system.h"
#include "trainer/device/device.h"
#include "trainer/engine/data_setup.h"
#include "trainer/engine/learner.h"
#include "trainer/engine/options.h"
#include "trainer/models/profile.h"

namespace trainer {
namespace {

// A folder that has only a val split will do for timing.
LabelledSamples images_to_time(Config& config) {
  complete_config(config);
  const bool val_only = !find_split(config, Split::kTrain) && find_split(config, Split::kVal);
  return index_split(config, val_only ? Split::kVal : Split::kTrain);
}

Plans going_round(const Config& config, int64_t samples, int64_t images) {
  return endless_plans(samples, config.data_loader.batch_size, static_cast<int64_t>(config.seed),
                       images);
}

Timing timed(int64_t images, const std::function<void()>& work) {
  const double cpu_before = process_cpu_seconds();
  const Stopwatch clock;
  work();
  return {images, clock.seconds(), process_cpu_seconds() - cpu_before, peak_memory_bytes()};
}

}  // namespace

Timing time_loader(Config config, int64_t images) {
  LabelledSamples data = images_to_time(config);
  Runtime runtime(config, Launch{});
  Loader loader = training_loader(config, runtime, std::move(data.samples));
  const auto load = [&](int64_t count) {
    Loader::Stream stream = loader.stream(going_round(config, loader.dataset().size(), count));
    while (stream.next()) {
    }
  };
  if (config.data_loader.cache != CacheKind::kUnset)
    load(std::min(images, loader.dataset().size()));
  return timed(images, [&] { load(images); });
}

Timing time_step(Config config, int64_t images) {
  LabelledSamples data = images_to_time(config);
  settle_num_classes(config, data.classes);
  settle_class_weights(config, data.samples);
  Runtime runtime(config, Launch{});
  Loader loader = training_loader(config, runtime, std::move(data.samples));
  HostBatch batch =
      loader.stream(going_round(config, loader.dataset().size(), config.data_loader.batch_size))
          .next()
          .value_or(HostBatch{});
  Learner learner(config, runtime, data.classes);
  const auto run = [&](int64_t updates) {
    for (int64_t i = 0; i < updates; ++i)
      learner.update([&] { return batch; }, {config.solver.lr, config.solver.weight_decay});
    synchronize(runtime.device);
  };
  run(runtime.device.is_cpu() ? 2 : 5);  // these pick kernels, fault memory in and record
  const int64_t per_update = batch.size() * config.solver.grad_accum_steps;
  const int64_t updates = (images + per_update - 1) / per_update;
  Timing timing = timed(updates * per_update, [&] { run(updates); });
  timing.peak_memory_bytes = peak_memory_bytes(runtime.device);
  if (config.model.torchscript.empty())
    timing.macs_per_image = count_macs(learner.model(), sample_shape(config));
  return timing;
}

}  // namespace trainer
