#include "setup/settle.h"

#include <spdlog/spdlog.h>

#include "checkpoint/header.h"
#include "config/model_keys.h"
#include "config/probe_defaults.h"
#include "core/folders.h"
#include "data/label_rows.h"
#include "setup/data_index.h"
#include "setup/earlier_run.h"
#include "setup/model.h"
#include "setup/model_source.h"
#include "setup/translate.h"
#include "task/task.h"
#include "trainer/augment/rand_augment.h"
#include "trainer/checkpoint/snapshot_store.h"
#include "trainer/config/keys.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

constexpr double kMostEpochs = 1e7;
constexpr size_t kMaxStructureBytes = 16 << 20;

void settle_policy(Config& draft) {
  Config::Augmentation& keys = draft.augmentation;
  const Origins origins(draft);
  if (!keys.aa.empty()) origins.blaming("augmentation.aa", [&] { make_policy(keys.aa); });
  if (!keys.aa.starts_with("rand")) return;
  const AaFlavor flavor = origins.blaming(
      "augmentation.aa", [&] { return RandAugment(keys.aa, keys.aa_flavor).flavor(); });
  if (std::exchange(keys.aa_flavor, flavor) == AaFlavor::kAuto) {
    spdlog::info("RandAugment {} is {}; augmentation.aa_flavor overrules that", keys.aa,
                 flavor == AaFlavor::kCotnet ? "CoTNet's, as its magnitude is above 10" : "timm's");
  }
}

const TaskEntry& task_of(const Config& draft) {
  return Origins(draft).blaming("task",
                                [&]() -> const TaskEntry& { return find_task(draft.task); });
}

void settle_task(Config& draft) {
  const TaskEntry& task = task_of(draft);
  if (!draft.was_given("eval.eval_metric"))
    find_key("eval.eval_metric")->set(draft, task.scores[0], {});
  const std::string_view metric = name_of(draft.eval.eval_metric);
  if (metric != "loss" && std::ranges::count(task.scores, metric) == 0) {
    draft.refuse("eval.eval_metric", "found {}, but the scores of {} are {} and loss", metric,
                 task.name, fmt::join(task.scores, ", "));
  }
  // With many classes, smoothed negatives would outweigh the few positives.
  if (task.labels != LabelKind::kClass && !draft.was_given("loss.smoothing"))
    draft.loss.smoothing = 0;
}

// Release 0.1 had one epsilon for all, and its runs keep theirs.
void settle_eps(Config& draft) {
  Config::Solver& solver = draft.solver;
  const double usual = Optimizer::usual_eps(solver.opt);
  if (draft.was_given("solver.opt_eps") || usual == solver.opt_eps) return;
  const Json earlier = earlier_config(draft);
  const bool goes_on =
      earlier.contains("solver.opt_eps") && earlier.value("solver.opt", Json()) == solver.opt;
  solver.opt_eps = goes_on ? earlier["solver.opt_eps"].get<double>() : usual;
}

// What was not given is left open, for the card and the registry to fill in.
ModelSpec asked_model(const Config& draft) {
  ModelSpec asked = model_spec(draft);
  if (!draft.was_given("model.name")) asked.name.clear();
  if (!draft.was_given("model.pretrained")) asked.weights.pretrained.reset();
  if (!draft.was_given("model.in_chans") && draft.augmentation.input_size.size() != 3)
    asked.input.channels = 0;
  return asked;
}

void refuse_foreign_keys(const Config& draft, const ModelSpec& model) {
  const Abilities can = entry_of(model).abilities;
  for (const Key& key : all_keys()) {
    for (const auto& [trait, able] : {std::pair{Trait::kForDropBlock, can.drop_block},
                                      {Trait::kForZen, can.zen_options},
                                      {Trait::kForNes, can.nes_options},
                                      {Trait::kForBuiltIn, model.script.empty()}}) {
      if (!able && key.rule.has(trait) && !draft.has_default(key.name))
        draft.refuse(key.name, "{} has no such option", model.name);
    }
  }
}

void inherit_from(Config& draft, const Json& stored) {
  if (stored.value("scripted", false) && draft.model.torchscript.empty())
    draft.refuse("model.torchscript", "the snapshot is of a scripted model; name its file here");
  draft.model.plainnet_struct_txt.clear();
  inherit(draft, stored);
  draft.bn.split_bn = false;  // evaluation uses only the first
  draft.model.pretrained = false;
  draft.model.pretrained_path.clear();
}

// The classes that training on this config's data would have; none if the data is not at hand.
ClassNames training_classes(const Config& draft) {
  try {
    const DataSpec spec = data_spec(draft);
    const std::optional<Source> train = Sources(spec).find(Split::kTrain);
    const bool has_names = train && (fs::is_directory(train->path) || !spec.is_video() ||
                                     spec.table.kind != LabelKind::kClass);
    return has_names ? index_source(spec, *train).classes : ClassNames{};
  } catch (const InputError&) {
    return {};
  }
}

std::vector<double> inverse_sizes(const SampleList& train, int classes) {
  const std::vector<int64_t> sizes = class_sizes(train, classes);
  const double mean_size = static_cast<double>(train.labels.size()) /
                           static_cast<double>(classes - std::ranges::count(sizes, 0));
  std::vector<double> weights;
  weights.reserve(sizes.size());
  for (const int64_t size : sizes)
    weights.push_back(size > 0 ? mean_size / static_cast<double>(size) : 0);
  return weights;
}

std::vector<double> negatives_per_positive(const SampleList& train) {
  std::vector<double> weights;
  for (const ColumnFacts& column : describe_columns(train))
    weights.push_back(column.deviation > 0 ? (1 - column.mean) / column.mean : 1);
  return weights;
}

// What the first weights and their card decided comes from the run's own record.
void settle_model_as_earlier(Config& draft, const Json& earlier) {
  const Config::Model asked = draft.model;
  const bool has_size = draft.augmentation.img_size > 0 || !draft.augmentation.input_size.empty();
  const auto is_open = [&](const Key& key) {
    if (key.name.ends_with("_size")) return !has_size;
    // A value such as [] or -1 leaves it to the card, too.
    const Json value = key.get(draft);
    return !draft.was_given(key.name) ||
           (key.rule.has(Trait::kOnCard) && (value == key.get({}) || value == 0));
  };
  for (const Key& key : all_keys()) {
    if (key.rule.has(Trait::kInherited) && earlier.contains(key.name) &&
        key.name != "model.num_classes" &&
        (key.section() == "model" || key.section() == "augmentation") &&
        (is_open(key) || (key.name == "model.name" && asked.name.starts_with("hf"))))
      key.set(draft, earlier[key.name], {});
  }
  draft.model.pretrained = false;
  draft.model.pretrained_path.clear();
  draft.model.initial_checkpoint.clear();
  settle_model(draft);
  draft.model.pretrained = earlier.value("model.pretrained", false);
  draft.model.pretrained_path = earlier.value("model.pretrained_path", "");
  draft.model.initial_checkpoint = asked.initial_checkpoint;
}

}  // namespace

void settle_recipe(Config& draft) {
  draft.seed = std::trunc(draft.seed);
  fill_probe_defaults(draft);
  settle_policy(draft);
  draft.solver.opt = to_lower(draft.solver.opt);
  const SolverSpec solver = solver_spec(draft);
  solver.origins.blaming("solver.opt", [&] { Optimizer::check(solver.optimizer); });
  settle_eps(draft);
  if (solver.schedule_for(1, INT32_MAX).total_epochs() > kMostEpochs)
    draft.refuse("solver.lr_cycle_limit", "the cycles come to more than {} epochs", kMostEpochs);
  settle_task(draft);
}

void settle_model(Config& draft) {
  if (const fs::path file = std::exchange(draft.model.plainnet_struct_txt, {}); !file.empty()) {
    const std::string text = Origins(draft).blaming(
        "model.plainnet_struct_txt", [&] { return read_file(file, kMaxStructureBytes); });
    draft.model.plainnet_struct = to_valid_utf8(trim(text));
  }
  const ModelSpec model = complete_model(asked_model(draft));
  refuse_foreign_keys(draft, model);
  record(draft, model);

  Config::Augmentation& keys = draft.augmentation;
  if (keys.progressive_size > model.input.size.height) {
    draft.refuse("augmentation.progressive_size", "found {}, but the full size is {}",
                 keys.progressive_size, model.input.size.height);
  }
  if (keys.train_interpolation == TrainInterpolation::kUnset) {
    keys.train_interpolation = keys.interpolation == EvalInterpolation::kBilinear
                                   ? TrainInterpolation::kBilinear
                                   : TrainInterpolation::kBicubic;
  }
}

void settle_model_to_train(Config& draft) {
  const Config asked = draft;
  const bool has_source =
      asked_model(draft).weights.pretrained.value_or(draft.model.name.starts_with("hf")) ||
      !draft.model.pretrained_path.empty() || !draft.model.initial_checkpoint.empty();
  try {
    settle_model(draft);
    if (const fs::path file = initial_weights_file(model_spec(draft).weights);
        has_source && !is_file(file))
      draft.refuse(draft.model.initial_checkpoint.empty() ? "model.pretrained_path"
                                                          : "model.initial_checkpoint",
                   "cannot read {}: there is no such file", file);
  } catch (const Error& error) {
    const Json earlier = has_source ? earlier_config(asked) : Json();
    if (earlier.is_null()) throw;
    spdlog::info("The snapshot stands in for the weights that the run started from ({})",
                 error.what());
    draft = asked;
    settle_model_as_earlier(draft, earlier);
  }
}

void settle_probe(Config& draft) {
  if (draft.finetune.probe == Probe::kUnset) return;
  fill_probe_rate(draft);
  if (initial_weights_file(model_spec(draft).weights).empty())
    spdlog::warn(
        "{}: the model has no pretrained weights, so its features are random; set model.pretrained",
        draft.locate("finetune.probe"));
}

Trained settle_trained(Config& draft, const fs::path& file, std::optional<bool> ema) {
  fs::path chosen = weights_in(file.empty() ? draft.model.initial_checkpoint : file);
  if (chosen != file && !file.empty()) draft.model.pretrained_path = chosen;  // for its card
  const bool is_pretrained = chosen.empty();
  if (is_pretrained) {
    settle_model(draft);
    chosen = weights_in(draft.model.pretrained_path);
  }
  if (chosen.empty() && draft.model.torchscript.empty()) {
    throw InputError(
        "there are no weights in {}. Train first, pass --checkpoint, or set model.pretrained",
        draft.folder / "snapshot");
  }

  // The finetune section describes the weights that a run starts from, not those that it made.
  if (!file.empty() && load_header(chosen).from_trainer) draft.finetune = {};
  draft.finetune.freeze.clear();
  Trained trained =
      chosen.empty() ? Trained{} : open_trained(chosen, ema, draft.finetune.model_key);
  if (!trained.model.is_null()) {
    inherit_from(draft, trained.model);
  } else {
    if (trained.task) inherit(draft, {{"task", trained.task->name}});
    inherit(draft, trained.decoding);
    if (!is_pretrained) draft.model.initial_checkpoint = chosen;  // for what it says of itself
  }
  if (!is_pretrained || !trained.model.is_null()) settle_model(draft);
  if (draft.model.num_classes == 0)
    draft.model.num_classes = count_outputs(model_spec(draft), trained.weights.tensors);
  return trained;
}

fs::path chosen_file(const Config& config, const WeightsChoice& choice) {
  if (!choice.file.empty()) return choice.file;
  const fs::path best = SnapshotStore(config.folder).best_file();
  return fs::exists(best) ? best : config.model.resume;
}

ClassNames classes_of(const Config& draft, const Trained& trained) {
  ClassNames own = draft.finetune.label_map.empty() ? trained.classes : ClassNames{};
  if (trained.task && !own.empty()) return own;
  // A class map may give the outputs other names, but not their names in another order.
  if (ClassNames mapped = mapped_classes(data_spec(draft));
      std::ranges::count(indices_by_name(mapped, own), -1) > 0)
    return mapped;
  if (!own.empty()) return own;
  ClassNames of_data = training_classes(draft);
  // They are not the classes of weights that have yet to be fine-tuned on them.
  if (draft.model.pretrained && std::ssize(of_data) != draft.model.num_classes) return {};
  return of_data;
}

ClassNames with_index_names(ClassNames classes, int outputs) {
  while (std::ssize(classes) < outputs) classes.push_back(std::to_string(classes.size()));
  return classes;
}

void settle_outputs(Config& draft, const ClassNames& classes) {
  int& outputs = draft.model.num_classes;
  const auto found = static_cast<int>(classes.size());
  if (outputs == 0) outputs = found;
  if (outputs < found || (outputs > found && task_of(draft).labels != LabelKind::kClass)) {
    draft.refuse("model.num_classes", "the model has {} outputs, but the data has {} classes",
                 outputs, found);
  }
  if (outputs > found) {
    spdlog::warn("{}: the model has {} outputs, but the data has only {} classes",
                 draft.locate("model.num_classes"), outputs, found);
  }
}

void settle_loss_weights(Config& draft, const SampleList& train) {
  Config::Loss& loss = draft.loss;
  const int classes = draft.model.num_classes;
  if (std::exchange(loss.balanced_weights, false)) {
    if (!train.rows) loss.class_weights = inverse_sizes(train, classes);
    if (train.rows && train.rows->kind == LabelKind::kTags)
      loss.pos_weights = negatives_per_positive(train);
  }
  for (const auto& [key, weights] : {std::pair{"loss.class_weights", &loss.class_weights},
                                     {"loss.pos_weights", &loss.pos_weights}}) {
    if (!weights->empty() && std::ssize(*weights) != classes)
      draft.refuse(key, "found {} weights, but the model has {} classes", weights->size(), classes);
  }
}

TaskSpec fit_task(const Config& draft, const LabelledSamples& train) {
  TaskSpec task{draft.task, train.classes};
  if (task_of(draft).labels != LabelKind::kNumbers) return task;
  for (const ColumnFacts& column : describe_columns(train.samples)) {
    if (column.deviation == 0) {
      throw InputError("the column '{}' has {} in all training rows, so there is nothing to learn",
                       train.classes[task.scale.mean.size()],
                       column.known == 0 ? "a blank" : fmt::to_string(column.mean));
    }
    task.scale.mean.push_back(column.mean);
    task.scale.deviation.push_back(column.deviation);
  }
  return task;
}

}  // namespace trainer
