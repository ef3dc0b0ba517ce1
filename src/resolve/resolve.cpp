#include "resolve/resolve.h"

#include <spdlog/spdlog.h>

#include "config/inputs.h"
#include "config/keys.h"
#include "config/probe_defaults.h"
#include "core/outputs.h"
#include "core/text.h"
#include "dataset/class_matching.h"
#include "dataset/index.h"
#include "dataset/split/splitting.h"
#include "dataset/warnings.h"
#include "pretrained/model_source.h"
#include "resolve/key_layers.h"
#include "resolve/model.h"
#include "resolve/outputs.h"
#include "resolve/record.h"
#include "resolve/teacher.h"
#include "resolve/translate.h"

namespace trainer {
namespace {

using Job = Request::Job;

Specs specs_of(const Config& keys, const ModelSpec& model, TaskSpec task) {
  return {compute_spec(keys),
          model,
          std::move(task),
          loader_spec(keys, model.input),
          solver_spec(keys, learning_rate(keys, model.name), model.options.pool),
          run_spec(keys)};
}

std::optional<SplitRecord> recorded_split(const Config& keys) {
  return SplitRecord::load(result_file(keys.folder, "split.csv", input_files(keys)));
}

EarlierRun earlier_run(const Config& keys) {
  const std::optional<RunState> state = earlier_state(keys);
  EarlierRun earlier{recorded_split(keys), state.has_value(),
                     state && state->validation_content.empty()};
  // A fresh start is the time to mend a holdout that was made before its relatives were known.
  if (keys.restarts && earlier.record && earlier.record->leaks()) earlier.record->made_by.clear();
  return earlier;
}

Specs specs_for_classes(const Config& keys, ModelSpec model, const ClassNames& classes) {
  model.options.num_classes = output_count(keys, model.options.num_classes, classes);
  return specs_of(keys, model, {keys.task, classes});
}

Resolved fitted_to(Data data, const Config& keys, Specs specs, const DataSpec& where) {
  specs.task = fit_task(keys, specs.task.classes, data.train);
  specs.task.titles = mapped_titles(where, specs.task.classes);
  specs.solver.loss = weighted_loss(keys, specs.solver.loss, data.train,
                                    static_cast<int>(specs.model.options.num_classes));
  if (keys.has_teacher()) specs.solver.teacher = resolve_teacher(keys, specs.model, specs.task);
  return {specs, record_of(keys, specs), std::move(data), {}};
}

Resolved resolve_untrained(const Config& config, Job job) {
  const DataSpec where = data_spec(config);
  const Sources sources(where);
  const Config keys = with_inherited_preprocessing(with_dependent_defaults(config));
  const ModelSpec model = resolve_model(keys);
  if (job == Job::kBuild) {
    const Specs specs = specs_of(keys, model, {});
    return {specs, record_of(keys, specs), {}, {}};
  }
  // A folder that has only a val split will do for timing.
  const bool val_only = !sources.find(Split::kTrain) && sources.find(Split::kVal);
  auto [classes, samples] = index_split(where, sources, val_only ? Split::kVal : Split::kTrain);
  return fitted_to({std::move(samples)}, keys, specs_for_classes(keys, model, classes), where);
}

// The run's record says what it held out, unless the command line asks for another holdout.
std::optional<SplitRecord> record_to_score(const Config& keys, const DataSpec& spec) {
  std::optional<SplitRecord> record = recorded_split(keys);
  const bool asks =
      std::ranges::any_of(std::array{"data_loader.holdout", "data_loader.folds", "data_loader.fold",
                                     "data_loader.val_split"},
                          [&](const char* key) { return keys.set_on_command_line(key); });
  const std::string rule =
      Sources(spec).divides_training() ? holdout_rule(spec) : std::string(SplitRecord::kGiven);
  if (record && asks && record->made_by != rule) record.reset();
  return record;
}

LabelledSamples index_to_score(const Config& keys, const ModelSpec& model, const Request& request,
                               const ClassNames& classes, const std::string& validated_on) {
  const DataSpec spec = data_spec(keys, model);
  const auto index_chosen_split = [&] {
    const Sources sources(spec);
    const Split usual = spec.is_video() && sources.find(Split::kTest) ? Split::kTest : Split::kVal;
    const Split split = request.split.value_or(usual);
    const std::optional<SplitRecord> record = record_to_score(keys, spec);
    LabelledSamples data = index_split(spec, sources, split, classes, record);
    if (split == Split::kVal && sources.divides_training() && !validated_on.empty() &&
        validated_on != fingerprint(data.samples))
      spdlog::warn("this holdout is not the one that these weights were validated on{}",
                   record ? "" : ", so they may have been trained on some of it");
    return data;
  };
  const auto index_given_path = [&] {
    try {
      return index_path(spec, request.data, classes);
    } catch (const UnknownClassError& error) {
      throw InputError(
          "{}. If the class is new, `trainer compare {} --data {}` counts its samples as mistakes",
          error.what(), shell_word(keys.folder), shell_word(request.data));
    }
  };
  LabelledSamples scored = request.data.empty() ? index_chosen_split() : index_given_path();
  if (classes.empty() && std::ssize(scored.classes) != model.options.num_classes) {
    keys.refuse(
        "data_loader.class_map",
        "{} has {} classes and the model {} outputs, so a class map must say which is which",
        scored.samples.root, scored.classes.size(), model.options.num_classes);
  }
  return scored;
}

// The first key that the command line gives another value than the snapshot's; empty if there is
// none.
std::string overruled_key(const Config& record, const Json& stored) {
  for (const Key& key : all_keys()) {
    if (record.set_on_command_line(key.name) && stored.contains(key.name) &&
        stored[key.name] != key.get(record))
      return key.name;
  }
  return "";
}

Resolved resolve_for_inference(const Config& config, const Request& request) {
  auto [resolved, trained] = resolve_trained_model(config, request.weights);
  const Config keys = with_dependent_defaults(resolved.keys);
  const ModelSpec& model = resolved.spec;
  TaskSpec task;
  Data data;
  if (request.job != Job::kEmbed) {
    const bool keeps_outputs =
        trained.task && trained.task->name == keys.task && keys.finetune.label_map.empty();
    task = keeps_outputs ? trained.task.value_or(TaskSpec{}) : TaskSpec{keys.task};
    if (!keeps_outputs) trained.scale = {};
    if (!keeps_outputs) trained.calibration.clear();
    task.classes = classes_of(keys, model, trained);
    if (request.job == Job::kEvaluate) {
      LabelledSamples scored =
          index_to_score(keys, model, request, task.classes, trained.validation_fingerprint);
      task.classes = std::move(scored.classes);
      data.test = std::move(scored.samples);
    }
    if (!task.classes.empty()) output_count(keys, model.options.num_classes, task.classes);
    task.classes = with_index_names(std::move(task.classes), model.options.num_classes);
  }
  Specs specs = specs_of(keys, model, std::move(task));
  specs.compute.forward_only = true;
  const Config record = record_of(keys, specs);
  trained.overruled_key = overruled_key(record, trained.model);
  return {specs, record, std::move(data), std::move(trained)};
}

}  // namespace

Listing list_for_training(const Config& config, std::optional<int> rank) {
  const DataSpec where = data_spec(config);
  const Sources sources(where);
  // A slip in a path is found before any download.
  sources.require(Split::kTrain);
  if (!sources.divides_training()) sources.require(Split::kVal);
  const auto [keys, model] =
      resolve_model_to_train(for_rank(with_dependent_defaults(config), rank));
  if (keys.finetune.probe != Probe::kUnset && initial_weights_file(model.weights).empty()) {
    spdlog::warn(
        "{}: the model has no pretrained weights, so its features are random; set model.pretrained",
        keys.locate("finetune.probe"));
  }
  const bool logs = rank.value_or(0) == 0;
  Splits files = index_all(where, sources, /*accounts_for_files=*/logs);
  if (logs && !where.is_video()) warn_of_exposure(files.train, decode_options_of(keys.data_loader));
  Specs specs = specs_for_classes(keys, model, files.classes);
  if (const std::string& normal = specs.run.normal_class;
      !normal.empty() && std::ranges::count(files.classes, normal) == 0)
    keys.refuse("eval.normal_class", "there is no class '{}'; the nearest is '{}'", normal,
                nearest(normal, files.classes));
  return {keys, std::move(specs), where, std::move(files),
          logs || keys.independent_training ? earlier_run(keys) : EarlierRun{}};
}

Resolved resolve(Listing listing, const Division& division) {
  const std::string divided_from =
      listing.files.val.paths.empty() ? fingerprint(listing.files.train) : "";
  division.apply(listing.files);
  log_sizes(listing.where, listing.files);
  auto& [classes, train, val, test] = listing.files;
  if (!divided_from.empty() && 4 * std::ranges::count(val.leaked, 1) > std::ssize(val.paths))
    spdlog::warn("this run's holdout leaks; --restart makes one that keeps relatives together");
  const bool test_is_val = !test && listing.where.is_video() && listing.where.final_test;
  if (test_is_val) test = val;
  SampleList exemplars = exemplars_of(train);
  return fitted_to({std::move(train), std::move(val), std::move(test), std::move(exemplars),
                    test_is_val, divided_from},
                   listing.keys, listing.specs, listing.where);
}

Resolved resolve(const Config& config, const Request& request) {
  if (request.job == Job::kBuild || request.job == Job::kTime)
    return resolve_untrained(config, request.job);
  if (request.job != Job::kTrain) return resolve_for_inference(config, request);
  Listing listing = list_for_training(config);
  const Division division = Divider(listing.where, listing.files, listing.earlier).divide({});
  return resolve(std::move(listing), division);
}

}  // namespace trainer
