#include "trainer/engine/experiment.h"

#include <spdlog/spdlog.h>

#include "engine/gpu_paths.h"
#include "trainer/config/keys.h"
#include "trainer/core/log.h"
#include "trainer/core/signals.h"
#include "trainer/engine/model_setup.h"
#include "trainer/engine/model_source.h"
#include "trainer/engine/options.h"
#include "trainer/engine/resume.h"
#include "trainer/engine/testing.h"
#include "trainer/report/results.h"

namespace trainer {
namespace {

Config prepared(Config config, const Launch& launch) {
  for (const Split split : {Split::kTrain, Split::kVal}) require_split(config, split);
  complete_config(config);
  if (config.independent_training) {
    config.seed += launch.rank;
    config.folder /= fmt::format("rank-{}", launch.rank);
    fs::create_directories(config.folder);
  }
  return config;
}

// Every rank learns of every difference, so all stop with the same message.
void check_ranks_agree(const Group& group, Json own) {
  // These may rightly differ between machines.
  for (const char* key :
       {"threads", "data_loader.workers", "data_loader.data_path", "data_loader.class_map",
        "data_loader.label_file", "data_loader.cache", "data_loader.cache_gb",
        "data_loader.cache_dir", "cuda_graph", "model.initial_checkpoint", "model.resume",
        "model.pretrained_path", "model.torchscript", "finetune.label_map", "video.data_root",
        "distill.teacher_checkpoint", "distill.teacher_torchscript"}) {
    own.erase(key);
  }
  own["device"] = own["device"].get<std::string>().substr(0, 4);
  const Json main = Json::parse(group.broadcast(own.dump()));
  at::Tensor differs = at::zeros({std::ssize(main)}, at::kLong);
  int64_t index = 0;
  for (const auto& [key, value] : main.items())
    differs[index++] = own.value(key, Json()) != value ? group.rank() : 0;
  group.max(differs);
  index = 0;
  for (const auto& [key, value] : main.items()) {
    const auto rank = differs[index++].item<int64_t>();
    if (rank == 0) continue;
    throw InputError(
        "rank {} differs from rank 0 in {}: rank 0 has {}{}. All ranks need the same config and "
        "data",
        rank, key, value.dump(),
        rank == group.rank() ? " and this one " + own.value(key, Json()).dump() : "");
  }
}

RunState fresh_state(Config& config, const Group& group, const LabelledSamples& train,
                     const SampleList& val) {
  spdlog::info("Data: {} training and {} validation {} of {} classes in {}",
               train.samples.paths.size(), val.paths.size(),
               config.is_video() ? "videos" : "images", train.classes.size(),
               config.data_loader.data_path);
  settle_num_classes(config, train.classes);
  settle_class_weights(config, train.samples);
  RunState state;
  state.classes = train.classes;
  state.data_fingerprint = fingerprint(train.samples);
  state.preprocessing = preprocessing(config);
  state.config = to_json(config);
  Json identity = {{"the training data", state.data_fingerprint},
                   {"the validation data", fingerprint(val)}};
  identity.update(state.config);
  check_ranks_agree(group, identity);
  return state;
}

// The other ranks need not see rank 0's files.
Snapshot share(const Group& group, Snapshot snapshot) {
  if (group.size() == 1) return snapshot;
  std::string bytes;
  if (group.is_main()) write_snapshot(snapshot, [&](std::string_view part) { bytes += part; });
  bytes = group.broadcast(std::move(bytes));
  return group.is_main() ? snapshot : parse_snapshot(bytes, "rank 0's snapshot");
}

}  // namespace

Experiment::Experiment(Config settings, const Launch& launch)
    : config(prepared(std::move(settings), launch)),
      runtime(config, launch),
      lock_(runtime.group.is_main() ? lock_folder(config.folder) : Descriptor()),
      splits_(index_splits(config)),
      state(fresh_state(config, runtime.group, splits_.train, splits_.val)),
      layout(checked_layout(config, runtime.group, std::ssize(splits_.train.samples.paths))),
      sampling(trainer::sampling(config, splits_.train.samples)),
      train_loader(training_loader(config, runtime, std::move(splits_.train.samples))),
      val_loader(evaluation_loader(config, runtime, std::move(splits_.val))),
      learner(config, runtime, state.classes),
      store(config.folder) {
  if (config.is_video() && config.video.final_test)
    test_ = index_split(config, Split::kTest, state.classes);
  catch_stop_signals();
  go_to_start();
}

Plans Experiment::plans_from(Position position) const {
  return training_plans(train_loader.dataset().size(), layout, static_cast<int64_t>(config.seed),
                        position.epoch, position.samples, sampling);
}

bool Experiment::has_current(const fs::path& scores) const {
  const bool current = runtime.group.is_main() && has_scores_after(scores, state.updates);
  return !runtime.group.broadcast(std::string(current ? "yes" : "")).empty();
}

void Experiment::final_test(const std::function<bool()>& should_stop) {
  const fs::path file = config.folder / "test.json";
  if (!test_ || state.best.epoch < 0 || has_current(file)) return;
  Snapshot best;
  best.state = state;
  if (runtime.group.is_main()) {
    const Snapshot whole = load_snapshot(store.best_file());
    best.weights = state.best.ema ? whole.ema : whole.weights;
  }
  learner.restore(share(runtime.group, std::move(best)), store.best_file().string());
  const auto scores = test_model(learner.model(), *test_, config, runtime,
                                 config.folder / "predictions.csv", should_stop);
  if (!scores || !runtime.group.is_main()) return;
  write_scores(file, *scores, state.updates, {{"epoch", state.best.epoch}});
  spdlog::info("Test: {}", format_scores(*scores));
}

void Experiment::go_to_start() {
  const bool main = runtime.group.is_main();
  Start start;
  if (main) {
    start = find_start(config, state, store);
    if (!start.resumed) start.file = initial_weights_file(config);
    if (!start.resumed && !start.file.empty())
      start.snapshot.weights = initial_weights(config, start.file, learner.model());
    learner.restore(start.snapshot, start.file.string());
    log_to_file(config.folder / (config.logger_name + ".txt"));
    save_gpu_paths(config, runtime.device);
    if (start.moved) store.set_aside_for(start.file, start.snapshot.state.position);
    store.reconcile(start.snapshot.state, start.file);
  }
  const Snapshot snapshot = share(runtime.group, std::move(start.snapshot));
  if (!main) learner.restore(snapshot, "rank 0's snapshot");
  state = snapshot.state;
  // Makes the move durable: the file that it started from may just have been set aside.
  if (start.moved) store.save_recovery(snapshot);
}

}  // namespace trainer
