#include "resolve/outputs.h"

#include <spdlog/spdlog.h>

#include "dataset/index.h"
#include "dataset/label_rows.h"
#include "pretrained/weights.h"
#include "resolve/translate.h"
#include "task/task.h"

namespace trainer {
namespace {

// The classes that training on this config's data would have; none if the data is not at hand.
ClassNames training_classes(const Config& keys, const ModelSpec& model) {
  try {
    const DataSpec spec = data_spec(keys, model);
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
  for (const ColumnStats& column : describe_columns(train))
    weights.push_back(column.deviation > 0 ? (1 - column.mean) / column.mean : 1);
  return weights;
}

}  // namespace

ClassNames classes_of(const Config& keys, const ModelSpec& model, const TrainedWeights& trained) {
  ClassNames own = keys.finetune.label_map.empty() ? trained.classes : ClassNames{};
  if (trained.task && !own.empty()) return own;
  // A class map may give the outputs other names, but not their names in another order.
  if (ClassNames mapped = mapped_classes(data_spec(keys));
      std::ranges::count(indices_by_name(mapped, own), -1) > 0)
    return mapped;
  if (!own.empty()) return own;
  ClassNames of_data = training_classes(keys, model);
  // They are not the classes of weights that have yet to be fine-tuned on them.
  if (model.weights.pretrained.value_or(false) && std::ssize(of_data) != model.options.num_classes)
    return {};
  return of_data;
}

ClassNames with_index_names(ClassNames classes, int64_t outputs) {
  while (std::ssize(classes) < outputs) classes.push_back(std::to_string(classes.size()));
  return classes;
}

int64_t output_count(const Config& keys, int64_t given, const ClassNames& classes) {
  const int64_t found = std::ssize(classes);
  const int64_t outputs = given == 0 ? found : given;
  if (outputs < found || (outputs > found && task_of(keys).labels != LabelKind::kClass)) {
    keys.refuse("model.num_classes", "the model has {} outputs, but the data has {} classes",
                outputs, found);
  }
  if (outputs > found) {
    spdlog::warn("{}: the model has {} outputs, but the data has only {} classes",
                 keys.locate("model.num_classes"), outputs, found);
  }
  return outputs;
}

LossSpec weighted_loss(const Config& keys, LossSpec loss, const SampleList& train, int outputs) {
  if (keys.loss.balanced_weights && !train.rows)
    loss.criterion.class_weights = inverse_sizes(train, outputs);
  if (keys.loss.balanced_weights && train.rows && train.rows->kind == LabelKind::kTags)
    loss.positive_weights = negatives_per_positive(train);
  for (const auto& [key, weights] : {std::pair{"loss.class_weights", &loss.criterion.class_weights},
                                     {"loss.pos_weights", &loss.positive_weights}}) {
    if (!weights->empty() && std::ssize(*weights) != outputs)
      keys.refuse(key, "found {} weights, but the model has {} classes", weights->size(), outputs);
  }
  return loss;
}

TaskSpec fit_task(const Config& keys, const ClassNames& classes, const SampleList& train) {
  TaskSpec task{keys.task, classes};
  if (task_of(keys).labels != LabelKind::kNumbers) return task;
  for (const ColumnStats& column : describe_columns(train)) {
    if (column.deviation == 0) {
      throw InputError("the column '{}' has {} in all training rows, so there is nothing to learn",
                       classes[task.scale.mean.size()],
                       column.known == 0 ? "a blank" : fmt::to_string(column.mean));
    }
    task.scale.mean.push_back(column.mean);
    task.scale.deviation.push_back(column.deviation);
  }
  return task;
}

}  // namespace trainer
