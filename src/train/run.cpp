#include "train/run.h"

#include <spdlog/spdlog.h>

#include "config/keys.h"
#include "config/model_keys.h"
#include "core/faults.h"
#include "core/folders.h"
#include "core/log.h"
#include "core/outputs.h"
#include "core/signals.h"
#include "dataset/split/splitting.h"
#include "models/backbone.h"
#include "pretrained/model_source.h"
#include "pretrained/weights.h"
#include "report/results.h"
#include "resolve/record.h"
#include "runtime/gpu_paths.h"
#include "runtime/loaders.h"
#include "train/rank_0.h"
#include "train/restart.h"
#include "train/resume.h"
#include "train/unreadable.h"

namespace trainer {
namespace {

Listing prepare(const Config& config, const Launch& launch) {
  Listing listing = list_for_training(config, launch.rank);
  if (listing.specs.compute.independent) fs::create_directories(listing.specs.run.folder);
  return listing;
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

DividedData agree_on_data(const Listing& listing, Runtime& runtime, RankAgreement& agreement) {
  const auto& [classes, train, val, test] = listing.files;
  Json identity = {{"the training data", fingerprint(train)},
                   {"the validation data", fingerprint(val)},
                   {"the test data", test ? fingerprint(*test) : "none"}};
  identity.update(to_json(record_of(record_of(listing.keys, listing.specs), runtime.chosen())));
  check_ranks_agree(runtime.group, identity);
  catch_stop_signals();
  int signal = 0;
  std::optional<DividedData> divided =
      divide_data(listing, runtime, [&] { return (signal = agreement.now()) != 0; });
  if (!divided) throw Run::Stopped(signal);
  return std::move(*divided);
}

Lessons agree_on_lessons(Resolved& resolved, Runtime& runtime, RankAgreement& agreement) {
  int signal = 0;
  std::optional<Lessons> lessons = take_lessons(resolved.specs, resolved.data, runtime,
                                                [&] { return (signal = agreement.now()) != 0; });
  if (!lessons) throw Run::Stopped(signal);
  return std::move(*lessons);
}

std::string probe_inputs(const Resolved& resolved) {
  Fingerprint inputs(strict_fingerprint(resolved.data.train), strict_fingerprint(resolved.data.val),
                     group_numbers(resolved.data.train));
  const fs::path& start = resolved.specs.model.weights.named();
  // The weights come last, since a run may outlive them.
  return inputs.text() +
         (fs::exists(start) ? Fingerprint(identity_of(weights_in(start))).text() : "");
}

RunState fresh_state(const Resolved& resolved, const Runtime& runtime, const Config& config) {
  RunState state;
  state.classes = resolved.specs.task.classes;
  state.data_fingerprint = fingerprint(resolved.data.train);
  state.validation_fingerprint = fingerprint(resolved.data.val);
  state.listed_fingerprint = resolved.data.divided_from;
  state.preprocessing = resolved.specs.model.input.preprocessing();
  state.config = to_json(config);
  for (const Key& key : all_keys()) {
    if (config.set_on_command_line(key.name)) state.overridden.push_back(key.name);
  }
  state.model = model_keys(state.config);
  state.task = resolved.specs.task.stored();
  if (!runtime.group.is_main()) return state;
  state.validation_content =
      Fingerprint(content_fingerprint(resolved.data.val), resolved.data.val.leaked).text();
  if (resolved.specs.run.probe != Probe::kUnset) state.probe_inputs = probe_inputs(resolved);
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

Run::Run(const Config& config, const Launch& launch) : Run(prepare(config, launch), launch) {}

Run::Run(Listing listing, const Launch& launch)
    : runtime(listing.specs.compute, listing.specs.model.input, launch),
      agreement(runtime.group),
      lock_(runtime.group.is_main() ? lock_folder(listing.specs.run.folder) : Descriptor()),
      divided_(agree_on_data(listing, runtime, agreement)),
      resolved_(resolve(std::move(listing), std::exchange(divided_.division, {}))),
      lessons(agree_on_lessons(resolved_, runtime, agreement)),
      record(record_of(resolved_.record, runtime.chosen())),
      state(fresh_state(resolved_, runtime, record)),
      batches(specs(), runtime,
              specs().run.probe == Probe::kOnly
                  ? BatchLayout{}
                  : checked_layout(specs().solver, runtime.group, std::ssize(data().train.paths))),
      sampling(sampling_of(specs().loader, data().train)),
      train_loader(training_loader(specs().loader, runtime,
                                   specs().run.probe == Probe::kUnset
                                       ? std::move(resolved_.data.train)
                                       : SampleList(data().train))),
      val_loader(evaluation_loader(specs().loader, runtime, std::move(resolved_.data.val))),
      schedule(specs().solver.schedule_for(batches.layout().global_batch(), updates_left(0))),
      learner(specs().model, specs().task, specs().solver, runtime),
      meter(runtime.group, specs().run.max_skipped_updates, learner.task().training_score_names()),
      store(specs().run.folder, specs().run.kept_interval),
      results(*this, /*shows_progress=*/launch.rank == 0) {
  if (specs().run.probe != Probe::kUnset)
    specs().run.origins.blaming("finetune.probe", [&] { return Backbone(learner.model()); });
  learner.learn_from(lessons.outputs);
  validation_content = runtime.group.broadcast(validation_content);
  go_to_start();
  batches.follow_stored(learner);
}

Evaluator Run::evaluator() {
  return {runtime, specs().loader, specs().run.metric, [this] { return should_stop(); }};
}

Plans Run::plans_from(Position position) const {
  return training_plans(train_loader.dataset().size(), batches.layout(), specs().solver.seed,
                        position.epoch, position.samples, sampling);
}

int64_t Run::updates_left(int64_t samples) const {
  return batches.layout().updates_left(train_loader.dataset().size(), samples);
}

double Run::total_epochs() const {
  const RunSpec& spec = specs().run;
  return spec.probe_epochs() + (spec.probe == Probe::kOnly ? 0 : schedule.total_epochs());
}

bool Run::stopped_early() const {
  const int patience = specs().run.early_stop_epochs;
  return patience > 0 && state.position.samples == 0 &&
         results.ranking().epochs_since_best(state) >= patience;
}

bool Run::probe_suffices() const {
  const double enough = specs().run.enough;
  if (enough == 0 || state.position.epoch != 1 || state.updates > 0) return false;
  const Scores& estimate = state.best.estimate;
  switch (find_task(specs().task.name).labels) {
    case LabelKind::kClass: return estimate["balanced_accuracy"] >= enough;
    case LabelKind::kTags: return estimate["map"] >= enough;
    default: return 100 * estimate["r2"] >= enough;
  }
}

bool Run::should_stop() {
  store.poll();
  stop_signal = agreement.now();
  return stop_signal != 0;
}

Snapshot Run::capture() {
  meter.read_into(state.meters);
  since_snapshot = {};
  pool_unreadable(*this);
  return learner.capture(state);
}

void Run::save_recovery() {
  Snapshot snapshot = capture();
  if (runtime.group.is_main()) store.save_recovery(std::move(snapshot));
}

void Run::save_everywhere() {
  save_recovery();
  store.wait();
  agreement.now();
}

fs::path Run::result(const std::string& name, std::string_view kind) const {
  return result_file(specs().run.folder, name, specs().run.inputs, kind);
}

Fingerprint Run::fingerprint_of_scoring() const {
  Fingerprint keys(state.model.dump(), state.task.dump(), record.amp, name_of(record.amp_dtype),
                   specs().loader.eval.views);
  for (const Key& key : all_keys()) {
    if (key.section() == "video" || key.section() == "eval") keys.add(key.get(record).dump());
  }
  return keys;
}

bool Run::has_current(const fs::path& scores, const std::string& made_from) const {
  return on_rank_0_holds(runtime.group,
                         runtime.group.is_main() && has_scores_from(scores, made_from));
}

void Run::record_split() const {
  const std::string& text = divided_.record;
  if (text.empty()) return;
  const fs::path file = result("split.csv");
  if (!is_file(file) || read_file(file, SIZE_MAX) != text) write_atomically(file, text);
}

void Run::restore_best() {
  Snapshot best;
  best.state = state;
  if (runtime.group.is_main()) {
    const Snapshot whole = load_snapshot(store.best_file());
    best.weights = state.best.ema ? whole.ema : whole.weights;
  }
  learner.restore(share(runtime.group, std::move(best)), store.best_file().string());
}

void Run::go_to_start() {
  const bool main = runtime.group.is_main();
  Start start;
  bool must_save = false;
  if (main) {
    start = find_start(record, state, store);
    if (!start.resumed) start.file = initial_weights_file(specs().model.weights);
    if (!start.resumed && !start.file.empty())
      start.snapshot.weights =
          initial_weights(specs().model, specs().task, start.file, learner.model());
    learner.restore(start.snapshot, start.file.string());
    has_other_data = start.has_other_data;
    if (start.replaces_run) {
      set_run_aside(record);
      start.snapshot.state.config = to_json(record);
      // The weights are no longer where the command said, so a kill must find them in a snapshot.
      if (!start.resumed && !start.file.empty() && !is_file(start.file)) {
        start.file.clear();
        must_save = true;
      }
    }
    write_if_possible("its log",
                      [&] { log_to_file(result(specs().run.logger_name + ".txt", "log.txt")); });
    record_split();
    save_gpu_paths(runtime.chosen(), runtime.device);
    if (start.moved) store.set_aside_for(start.file, start.snapshot.state.position);
    store.reconcile(start.snapshot.state, start.file);
  }
  const Snapshot snapshot = share(runtime.group, std::move(start.snapshot));
  if (!main) learner.restore(snapshot, "rank 0's snapshot");
  state = snapshot.state;
  // Makes the move durable: the file that it started from may just have been set aside.
  if (must_save || (start.moved && start.resumed)) store.save_recovery(snapshot);
}

}  // namespace trainer
