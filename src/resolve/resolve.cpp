#include "resolve/resolve.h"

#include <spdlog/spdlog.h>

#include "config/keys.h"
#include "config/probe_defaults.h"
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
          solver_spec(keys, learning_rate(keys, model.name)),
          run_spec(keys)};
}

struct TrainingData {
  ClassNames classes;
  Data data;
};

TrainingData index_to_train(const Config& keys, const DataSpec& spec, const Sources& sources,
                            bool logs) {
  auto [splits, test] = index_all(spec, sources, /*accounts_for_files=*/logs);
  auto& [classes, train] = splits.train;
  if (logs && !spec.is_video()) warn_of_exposure(train, decode_options_of(keys.data_loader));
  SampleList exemplars = exemplars_of(train);
  return {std::move(classes),
          {std::move(train), std::move(splits.val), std::move(test), std::move(exemplars)}};
}

// A folder that has only a val split will do for timing.
TrainingData index_to_time(const DataSpec& spec, const Sources& sources) {
  const bool val_only = !sources.find(Split::kTrain) && sources.find(Split::kVal);
  auto [classes, samples] = index_split(spec, sources, val_only ? Split::kVal : Split::kTrain);
  return {std::move(classes), {std::move(samples)}};
}

Resolved resolve_for_training(const Config& config, const Request& request) {
  const bool trains = request.job == Job::kTrain;
  const DataSpec where = data_spec(config);
  const Sources sources(where);
  // A slip in a path is found before any download.
  if (trains) sources.require(Split::kTrain);
  if (trains && !sources.divides_training()) sources.require(Split::kVal);
  const Config asked = for_rank(with_dependent_defaults(config), request.rank);
  auto [keys, model] =
      trains ? resolve_model_to_train(asked) : ResolvedModel{asked, resolve_model(asked)};
  if (request.job == Job::kBuild) {
    const Specs specs = specs_of(keys, model, {});
    return {specs, record_of(keys, specs), {}, {}};
  }
  if (keys.finetune.probe != Probe::kUnset && initial_weights_file(model.weights).empty()) {
    spdlog::warn(
        "{}: the model has no pretrained weights, so its features are random; set model.pretrained",
        keys.locate("finetune.probe"));
  }

  auto [classes, data] =
      trains ? index_to_train(keys, where, sources, /*logs=*/request.rank.value_or(0) == 0)
             : index_to_time(where, sources);
  model.options.num_classes = output_count(keys, model.options.num_classes, classes);
  Specs specs = specs_of(keys, model, fit_task(keys, classes, data.train));
  specs.task.titles = mapped_titles(where, classes);
  specs.solver.loss = weighted_loss(keys, specs.solver.loss, data.train,
                                    static_cast<int>(model.options.num_classes));
  if (keys.has_teacher()) specs.solver.teacher = resolve_teacher(keys.distill, model, specs.task);
  return {specs, record_of(keys, specs), std::move(data), {}};
}

LabelledSamples index_to_score(const Config& keys, const ModelSpec& model, const Request& request,
                               const ClassNames& classes) {
  const DataSpec spec = data_spec(keys, model);
  const auto index_chosen_split = [&] {
    const Sources sources(spec);
    const Split usual = spec.is_video() && sources.find(Split::kTest) ? Split::kTest : Split::kVal;
    return index_split(spec, sources, request.split.value_or(usual), classes);
  };
  LabelledSamples scored =
      request.data.empty() ? index_chosen_split() : index_path(spec, request.data, classes);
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
      LabelledSamples scored = index_to_score(keys, model, request, task.classes);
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

Resolved resolve(const Config& config, const Request& request) {
  const bool infers =
      request.job == Job::kEmbed || request.job == Job::kPredict || request.job == Job::kEvaluate;
  return infers ? resolve_for_inference(config, request) : resolve_for_training(config, request);
}

}  // namespace trainer
