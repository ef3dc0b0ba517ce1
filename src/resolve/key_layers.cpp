#include "resolve/key_layers.h"

#include <spdlog/spdlog.h>

#include "augment/rand_augment.h"
#include "checkpoint/snapshot.h"
#include "config/keys.h"
#include "config/model_keys.h"
#include "config/probe_defaults.h"
#include "core/folders.h"
#include "core/text.h"
#include "resolve/translate.h"
#include "task/task.h"

namespace trainer {
namespace {

constexpr double kMaxEpochs = 1e7;

void choose_policy_flavor(Config& config) {
  Config::Augmentation& keys = config.augmentation;
  const Origins origins(config);
  if (!keys.aa.empty()) origins.blaming("augmentation.aa", [&] { make_policy(keys.aa); });
  if (!keys.aa.starts_with("rand")) return;
  const AaFlavor flavor = origins.blaming(
      "augmentation.aa", [&] { return RandAugment(keys.aa, keys.aa_flavor).flavor(); });
  if (std::exchange(keys.aa_flavor, flavor) == AaFlavor::kAuto) {
    spdlog::info("RandAugment {} is {}; augmentation.aa_flavor overrules that", keys.aa,
                 flavor == AaFlavor::kCotnet ? "CoTNet's, as its magnitude is above 10" : "timm's");
  }
}

void fill_task_defaults(Config& keys) {
  const TaskEntry& task = task_of(keys);
  if (!keys.was_given("eval.eval_metric"))
    find_key("eval.eval_metric")->set(keys, task.scores[0], {});
  const std::string_view metric = name_of(keys.eval.eval_metric);
  if (metric != "loss" && std::ranges::count(task.scores, metric) == 0) {
    keys.refuse("eval.eval_metric", "found {}, but the scores of {} are {} and loss", metric,
                task.name, fmt::join(task.scores, ", "));
  }
  // With many classes, smoothed negatives would outweigh the few positives.
  if (task.labels != LabelKind::kClass && !keys.was_given("loss.smoothing"))
    keys.loss.smoothing = 0;
}

// Each optimizer has its own default epsilon, but a resumed run keeps the stored one.
void choose_epsilon(Config& keys) {
  Config::Solver& solver = keys.solver;
  const double usual = Optimizer::default_eps(solver.opt);
  if (keys.was_given("solver.opt_eps") || usual == solver.opt_eps) return;
  const Json earlier = earlier_config(keys);
  const bool goes_on =
      earlier.contains("solver.opt_eps") && earlier.value("solver.opt", Json()) == solver.opt;
  solver.opt_eps = goes_on ? earlier["solver.opt_eps"].get<double>() : usual;
}

// The keys that a snapshot hands down, but that do not shape its model: how that is fed.
bool is_preprocessing(const Config& keys, const Key& key) {
  const Rule& rule = key.rule;
  if (keys.is_video() ? rule.has(Trait::kForImages) : key.section() == "video") return false;
  if (rule.has(Trait::kForBuiltIn) && !keys.model.torchscript.empty()) return false;
  return rule.has(Trait::kInherited) && (!rule.has(Trait::kFixed) || key.name == "model.in_chans");
}

bool is_open(const Config& keys, const Key& key) {
  const bool has_size = keys.augmentation.img_size > 0 || !keys.augmentation.input_size.empty();
  if (key.name.ends_with("_size")) return !has_size;
  if (key.name == "data_loader.shrink_to" && has_size) return false;  // it suits one size
  // A value such as [] or -1 leaves it to the weights, too.
  const Json value = key.get(keys);
  return !keys.was_given(key.name) ||
         (key.rule.has(Trait::kOnCard) && (value == key.get({}) || value == 0));
}

}  // namespace

Config with_dependent_defaults(Config keys) {
  keys.seed = std::trunc(keys.seed);
  keys.solver.opt = to_lower(keys.solver.opt);
  fill_probe_defaults(keys);
  choose_policy_flavor(keys);
  const SolverSpec solver = solver_spec(keys, keys.solver.lr);
  solver.origins.blaming("solver.opt", [&] { Optimizer::check(solver.optimizer); });
  if (solver.schedule_for(1, INT32_MAX).total_epochs() > kMaxEpochs)
    keys.refuse("solver.lr_cycle_limit", "the cycles come to more than {} epochs", kMaxEpochs);
  choose_epsilon(keys);
  fill_task_defaults(keys);
  return keys;
}

Config for_rank(Config keys, std::optional<int> rank) {
  if (!keys.independent_training || !rank) return keys;
  keys.seed += *rank;
  keys.folder /= fmt::format("rank-{}", *rank);
  return keys;
}

Config with_stored_keys(Config keys, const TrainedWeights& trained) {
  if (trained.model.is_null()) {
    if (trained.task) inherit(keys, {{"task", trained.task->name}});
    inherit(keys, trained.decoding);
    return keys;
  }
  if (trained.model.value("scripted", false) && keys.model.torchscript.empty())
    keys.refuse("model.torchscript", "the snapshot is of a scripted model; name its file here");
  keys.model.plainnet_struct_txt.clear();
  inherit(keys, trained.model);
  keys.bn.split_bn = false;  // evaluation uses only the first
  keys.model.pretrained = false;
  keys.model.pretrained_path.clear();
  return keys;
}

Config with_preprocessing_of(const Config& given, const Json& stored) {
  Config keys = given;
  for (const Key& key : all_keys()) {
    if (is_preprocessing(given, key) && stored.contains(key.name) && is_open(given, key))
      key.set(keys, stored[key.name], {});
  }
  return keys;
}

Config with_earlier_model(const Config& given, const Json& earlier) {
  Config keys = with_preprocessing_of(given, earlier);
  for (const Key& key : all_keys()) {
    if (key.rule.has(Trait::kInherited) && earlier.contains(key.name) &&
        key.name != "model.num_classes" && key.section() == "model" &&
        (is_open(given, key) || (key.name == "model.name" && given.model.name.starts_with("hf"))))
      key.set(keys, earlier[key.name], {});
  }
  keys.model.pretrained = false;
  keys.model.pretrained_path.clear();
  keys.model.initial_checkpoint.clear();
  return keys;
}

std::optional<RunState> earlier_state(const Config& config) {
  const fs::path folder = config.folder / "snapshot";
  std::vector<fs::path> files;
  for (const FolderEntry& entry :
       !config.restarts && is_folder(folder) ? list_folder(folder) : std::vector<FolderEntry>{}) {
    if (entry.name.ends_with(".pth.tar") &&
        (entry.name.starts_with("recovery-") || entry.name == "last.pth.tar" ||
         entry.name == "previous.pth.tar"))
      files.push_back(folder / entry.name);
  }
  if (files.empty() && !config.model.resume.empty()) files.push_back(config.model.resume);
  std::optional<RunState> newest;
  for (const fs::path& file : files) {
    std::optional<Snapshot> header = try_header(file);
    if (header && header->from_trainer && (!newest || header->state.position > newest->position))
      newest = std::move(header->state);
  }
  return newest;
}

Json earlier_config(const Config& config) {
  return earlier_state(config).value_or(RunState{}).config;
}

}  // namespace trainer
