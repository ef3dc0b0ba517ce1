#include "train/resume.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "config/keys.h"
#include "config/origins.h"
#include "core/text.h"
#include "train/restart.h"

namespace trainer {
namespace {

// A path inside the experiment is relative, so that moving the folder makes no new request.
std::string resume_request(const Config& config) {
  const fs::path inside =
      config.model.resume.lexically_relative(fs::weakly_canonical(config.folder));
  return to_valid_utf8(
      (inside.empty() || *inside.begin() == ".." ? config.model.resume : inside).string());
}

void note_dropped_overrides(const Config& config, const RunState& before, const RunState& now) {
  std::vector<std::string> dropped;
  std::string command = "trainer --folder " + shell_word(config.folder);
  for (const Key& key : all_keys()) {
    const Json earlier = before.config.value(key.name, Json());
    if (config.set_on_command_line(key.name)) {
      command += ' ' + as_override(key.name, now.config[key.name]);
    } else if (std::ranges::count(before.overridden, key.name) > 0 &&
               earlier != now.config[key.name]) {
      command += ' ' + dropped.emplace_back(as_override(key.name, earlier));
    }
  }
  if (dropped.empty()) return;
  spdlog::warn(
      "this run was started with {}, which this command leaves out. To go on as it began: {}",
      fmt::join(dropped, " "), command);
}

void compare_configs(const Config& config, const Json& before, const Json& now,
                     bool keeps_optimizer) {
  // The probe comes first, since the defaults of other keys follow from it.
  std::vector<std::string> keys;
  for (const auto& entry : now.items()) keys.push_back(entry.key());
  std::ranges::stable_partition(keys, [](const auto& key) { return key == "finetune.probe"; });
  for (const std::string& key : keys) {
    const Json& value = now[key];
    if (!before.contains(key) || before[key] == value) continue;
    const Rule& rule = find_key(key)->rule;
    if (rule.has(Trait::kShapesOptimizer) && keeps_optimizer) {
      config.refuse(key,
                    "the snapshot's optimizer is for {}; to go on with {}, set model.no_resume_opt",
                    before[key].dump(), value.dump());
    }
    if (rule.has(Trait::kFixed)) {
      config.refuse(key,
                    "is {}, but the run being resumed has {}; change it back, or use a new folder",
                    value.dump(), before[key].dump());
    }
    spdlog::info("Changed since the snapshot: {} from {} to {}", key, before[key].dump(),
                 value.dump());
  }
}

void compare_data(const Config& config, const RunState& before, const RunState& now) {
  if (before.classes != now.classes) {
    const auto [old_name, new_name] = std::ranges::mismatch(before.classes, now.classes);
    config.refuse("data_loader.data_path",
                  "the run being resumed has {} classes and the data has {}, first "
                  "differing at '{}'. {}",
                  before.classes.size(), now.classes.size(),
                  new_name != now.classes.end() ? *new_name : *old_name, ways_to_retrain(config));
  }
  if (before.data_fingerprint != now.data_fingerprint) {
    spdlog::warn("the training files have changed since the snapshot, from {} to {}",
                 before.data_fingerprint, now.data_fingerprint);
  }
  if (!before.validation_content.empty() &&
      before.validation_fingerprint == now.validation_fingerprint &&
      before.validation_content != now.validation_content)
    spdlog::warn(
        "the validation files have other contents or relatives than the snapshot's; the epochs to "
        "come are ranked anew");
  if (!before.validation_fingerprint.empty() &&
      before.validation_fingerprint != now.validation_fingerprint) {
    spdlog::warn(
        "the validation files have changed since the snapshot, from {} to {}; the epochs to come "
        "are ranked anew",
        before.validation_fingerprint, now.validation_fingerprint);
  }
}

void move_to_epoch(RunState& state, int epoch) {
  state.position = {epoch, 0};
  state.meters = {};
  if (state.first_ranked_epoch > epoch) state.first_ranked_epoch = epoch;
  std::erase_if(state.history, [&](const EpochRecord& record) { return record.epoch >= epoch; });
  std::erase_if(state.kept_epochs, [&](int kept) { return kept >= epoch; });
  if (state.best.epoch >= epoch) state.best = {};
  state.fold_choices.clear();
}

void prepare_to_resume(const Config& config, const RunState& fresh, Snapshot& snapshot,
                       bool reset_optimizer) {
  RunState& state = snapshot.state;
  if (snapshot.from_trainer) {
    if (state.history.empty()) state.config.erase("eval.eval_metric");  // it has ranked nothing yet
    state.config.emplace("finetune.probe", "");                         // earlier releases had none
    compare_data(config, state, fresh);
    compare_configs(config, state.config, fresh.config, !reset_optimizer);
  } else if (!reset_optimizer) {
    config.refuse("model.resume",
                  "another program wrote this file, and its optimizer state cannot be "
                  "read; set model.no_resume_opt to go on from its weights and epoch");
  }
  if (reset_optimizer) {
    spdlog::info("The optimizer starts afresh (model.no_resume_opt)");
    snapshot.optimizer.clear();
    snapshot.scaler.clear();
  }
  state.classes = fresh.classes;
  state.data_fingerprint = fresh.data_fingerprint;
  state.listed_fingerprint = fresh.listed_fingerprint;
  state.preprocessing = fresh.preprocessing;
  state.config = fresh.config;
  state.overridden = fresh.overridden;
  state.model = fresh.model;
  if (!snapshot.from_trainer) state.task = fresh.task;
}

// A run that has nothing but its probe is soon made anew, from the features that it kept.
bool is_outdated_probe(const RunState& state, const RunState& fresh) {
  if (state.updates > 0 || !state.config.is_object() ||
      state.config.value("finetune.probe", "").empty())
    return false;
  return !(state.probe_inputs.empty() || state.probe_inputs.starts_with(fresh.probe_inputs)) ||
         state.classes != fresh.classes || state.data_fingerprint != fresh.data_fingerprint ||
         state.validation_fingerprint != fresh.validation_fingerprint ||
         std::ranges::any_of(all_keys(), [&](const Key& key) {
           const bool may_move = key.rule.has(Trait::kPerRank) && key.section() != "model";
           // An earlier release lacks the later keys, and behaved as their defaults do.
           return !may_move &&
                  state.config.value(key.name, key.get(Config{})) != fresh.config.at(key.name);
         });
}

}  // namespace

Start find_start(const Config& config, const RunState& fresh, SnapshotStore& store) {
  // A request counts once. A job that is requeued with the same config must not go back again.
  std::optional<std::pair<Snapshot, fs::path>> found;
  if (!config.restarts) found = store.load_newest();
  if (found) note_dropped_overrides(config, found->first.state, fresh);
  const bool refits = found && is_outdated_probe(found->first.state, fresh);
  const bool replaces_probe = refits && found->first.state.position.epoch > 0;
  if (refits) {
    spdlog::info("The data or the config has changed, so the probe is fitted again");
    found.reset();
  }
  const std::string request = resume_request(config);
  const bool redirected =
      !request.empty() && (!found || found->first.state.applied_resume != request);
  const Json applied = found && !redirected ? found->first.state.config : Json::object();
  const auto is_new = [&](const std::string& key) {
    return applied.value(key, Json()) != fresh.config.at(key);
  };
  if (redirected) {
    found = {
        Origins(config).blaming("model.resume", [&] { return load_snapshot(config.model.resume); }),
        config.model.resume};
  }

  Start start;
  start.snapshot.state = fresh;
  start.moved = refits && !replaces_probe;
  start.replaces_run = config.restarts || replaces_probe;
  if (found) {
    const RunState& before = found->first.state;
    const bool has_other_data = before.data_fingerprint != fresh.data_fingerprint ||
                                (!before.validation_fingerprint.empty() &&
                                 before.validation_fingerprint != fresh.validation_fingerprint);
    start = {.snapshot = std::move(found->first),
             .file = found->second,
             .resumed = true,
             .moved = redirected,
             .replaces_run = config.restarts,
             .has_other_data = has_other_data};
    const bool reshapes = std::ranges::any_of(all_keys(), [&](const Key& key) {
      return key.rule.has(Trait::kShapesOptimizer) && is_new(key.name);
    });
    prepare_to_resume(config, fresh, start.snapshot,
                      config.model.no_resume_opt && (is_new("model.no_resume_opt") || reshapes));
  }
  RunState& state = start.snapshot.state;
  state.applied_resume = request;
  if (config.solver.start_epoch >= 0 && is_new("solver.start_epoch")) {
    move_to_epoch(state, config.solver.start_epoch);
    start.moved = start.moved || found.has_value();
  }
  if (found) {
    spdlog::info("Resuming from {} {}", start.file, describe_progress(state));
  }
  return start;
}

}  // namespace trainer
