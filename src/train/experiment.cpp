#include "trainer/train/experiment.h"

#include <spdlog/spdlog.h>

#include "config/model_keys.h"
#include "core/faults.h"
#include "infer/kept_features.h"
#include "infer/testing.h"
#include "report/score_lines.h"
#include "setup/gpu_paths.h"
#include "setup/loaders.h"
#include "setup/model.h"
#include "setup/model_source.h"
#include "setup/resolve.h"
#include "setup/translate.h"
#include "train/restart.h"
#include "trainer/config/keys.h"
#include "trainer/core/log.h"
#include "trainer/core/signals.h"
#include "trainer/report/results.h"
#include "trainer/train/resume.h"

namespace trainer {
namespace {

std::shared_ptr<Setup> prepare(const Config& config, const Launch& launch) {
  auto setup =
      std::make_shared<Setup>(resolve(config, {.job = Request::Job::kTrain, .rank = launch.rank}));
  if (setup->specs.compute.independent) fs::create_directories(setup->specs.run.folder);
  return setup;
}

// Every rank learns of every difference, so all stop with the same message.
void check_ranks_agree(const Group& group, Json own) {
  for (const Key& key : all_keys()) {
    if (key.rule.has(Trait::kPerRank)) own.erase(key.name);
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

// Also completes the record with the runtime's choices.
RunState fresh_state(const Setup& setup, const Runtime& runtime, Config& config) {
  record(config, runtime.chosen());
  RunState state;
  state.classes = setup.specs.task.classes;
  state.data_fingerprint = fingerprint(setup.data.train);
  state.validation_fingerprint = fingerprint(setup.data.val);
  state.preprocessing = setup.specs.model.input.preprocessing();
  state.config = to_json(config);
  for (const Key& key : all_keys()) {
    if (config.set_on_command_line(key.name)) state.overridden.push_back(key.name);
  }
  state.model = model_keys(state.config);
  state.task = setup.specs.task.stored();
  Json identity = {{"the training data", state.data_fingerprint},
                   {"the validation data", state.validation_fingerprint},
                   {"the test data", setup.data.test ? fingerprint(*setup.data.test) : "none"}};
  identity.update(state.config);
  check_ranks_agree(runtime.group, identity);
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

Experiment::Experiment(const Config& settings, const Launch& launch)
    : setup_(prepare(settings, launch)),
      config(setup_->resolved),
      runtime(specs().compute, specs().model.input, launch),
      lock_(runtime.group.is_main() ? lock_folder(specs().run.folder) : Descriptor()),
      state(fresh_state(*setup_, runtime, config)),
      layout(specs().run.probe == Probe::kOnly
                 ? BatchLayout{}
                 : checked_layout(specs().solver, runtime.group,
                                  std::ssize(setup_->data.train.paths))),
      sampling(sampling_of(specs().loader, setup_->data.train)),
      train_loader(training_loader(specs().loader, runtime,
                                   specs().run.probe == Probe::kUnset
                                       ? std::move(setup_->data.train)
                                       : SampleList(setup_->data.train))),
      val_loader(evaluation_loader(specs().loader, runtime, std::move(setup_->data.val))),
      learner(specs().model, specs().task, specs().solver, runtime),
      store(specs().run.folder, specs().run.kept_interval) {
  if (specs().run.probe != Probe::kUnset)
    specs().run.origins.blaming("finetune.probe", [&] { return Backbone(learner.model()); });
  catch_stop_signals();
  go_to_start();
}

const Specs& Experiment::specs() const { return setup_->specs; }

Evaluator Experiment::evaluator(std::function<bool()> should_stop) const {
  return {runtime, specs().loader, specs().run.metric, std::move(should_stop)};
}

const SampleList& Experiment::training_samples() const { return setup_->data.train; }

const SampleList& Experiment::exemplars() const { return setup_->data.exemplars; }

Plans Experiment::plans_from(Position position, const BatchLayout& batches) const {
  return training_plans(train_loader.dataset().size(), batches, specs().solver.seed, position.epoch,
                        position.samples, sampling);
}

bool Experiment::has_current(const fs::path& scores) const {
  const bool current = runtime.group.is_main() && has_scores_after(scores, state.updates);
  return !runtime.group.broadcast(std::string(current ? "yes" : "")).empty();
}

void Experiment::restore_best() {
  Snapshot best;
  best.state = state;
  if (runtime.group.is_main()) {
    const Snapshot whole = load_snapshot(store.best_file());
    best.weights = state.best.ema ? whole.ema : whole.weights;
  }
  learner.restore(share(runtime.group, std::move(best)), store.best_file().string());
}

void Experiment::final_test(const std::function<bool()>& should_stop) {
  const fs::path& folder = specs().run.folder;
  const std::optional<SampleList>& test = setup_->data.test;
  if (!test || state.best.epoch < 0 || has_current(folder / "test.json")) return;
  restore_best();
  TaskSpec task = learner.task().spec();
  task.thresholds = state.best.evaluation.thresholds;
  std::optional<Evaluation> result;
  // A video's views are merged after the head.
  const bool keeps_features = specs().run.probe == Probe::kOnly && !specs().loader.video;
  const Evaluator tester =
      keeps_features ? KeptFeatures(specs(), Backbone(learner.model()), evaluator(should_stop))
                           .evaluator("test")
                     : evaluator(should_stop);
  try {
    result = test_model(learner.model(), *make_task(task), *test, tester, runtime,
                        folder / "predictions.csv");
  } catch (const InputError& error) {
    // Images that merely have the usual name do not make a finished run a failed one.
    if (specs().run.needs_test) throw;
    spdlog::warn("the test split is not scored: {}", error.what());
  }
  if (!result || !runtime.group.is_main()) return;
  write_scores(folder / "test.json", result->scores, state.updates, {{"epoch", state.best.epoch}});
  spdlog::info("Test: {}", format_scores(result->scores));
  log_each_score(result->scores);
}

void Experiment::go_to_start() {
  const bool main = runtime.group.is_main();
  Start start;
  if (main) {
    start = find_start(config, state, store);
    if (!start.resumed) start.file = initial_weights_file(specs().model.weights);
    if (!start.resumed && !start.file.empty())
      start.snapshot.weights =
          initial_weights(specs().model, specs().task, start.file, learner.model());
    learner.restore(start.snapshot, start.file.string());
    if (config.restarts) set_run_aside(config);
    write_if_possible(
        "its log", [&] { log_to_file(specs().run.folder / (specs().run.logger_name + ".txt")); });
    save_gpu_paths(runtime.chosen(), runtime.device);
    if (start.moved) store.set_aside_for(start.file, start.snapshot.state.position);
    store.reconcile(start.snapshot.state, start.file);
  }
  const Snapshot snapshot = share(runtime.group, std::move(start.snapshot));
  if (!main) learner.restore(snapshot, "rank 0's snapshot");
  state = snapshot.state;
  // Makes the move durable: the file that it started from may just have been set aside.
  if (start.moved && start.resumed) store.save_recovery(snapshot);
}

}  // namespace trainer
