#pragma once

#include <memory>
#include <span>

#include "core/label_kind.h"
#include "core/scores.h"
#include "loss/spec.h"
#include "task/spec.h"

namespace trainer {

/// What a model made of a split, on the host. Tensors have a column for each sample.
struct Scored {
  /// What Task::digest() kept of the outputs, in float32.
  at::Tensor digests;
  /// The targets, transposed from the layout in Targets. Class indices are one row.
  at::Tensor targets;
  /// The columns to score: those of the readable samples, or a resampling of them.
  std::vector<int64_t> samples;
  std::vector<double> thresholds{};
  /// Each column's group; empty if the samples are independent.
  std::vector<int32_t> groups{};
  /// The readable columns that are not among `samples`, as they have a relative in training.
  std::vector<int64_t> leaked{};

  template <class T>
  static std::span<const T> row(const at::Tensor& table, int64_t index) {
    return {table.const_data_ptr<T>() + index * table.size(1), static_cast<size_t>(table.size(1))};
  }
};

/// A class's score in percent, and the columns of its samples.
struct ClassScore {
  double value;
  std::vector<int64_t> samples;
};

/// One file's prediction, both as JSON fields and as CSV rows.
struct Answer {
  Json fields;
  /// CSV rows, without the path.
  std::vector<std::string> rows;
};

/// A label that a model which never saw its sample disagrees with.
struct SuspectLabel {
  int64_t row;
  std::string likely;
  std::string reason;
  /// Ranks the suspects: the greater it is, the more doubtful the label.
  double weight;
};

/// What a label means: its loss, its scores, and how a prediction reads. The loop, the evaluator
/// and the reports know a task only through this.
class Task {
 public:
  explicit Task(TaskSpec spec) : spec_(std::move(spec)) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  const TaskSpec& spec() const { return spec_; }

  // These methods run on the device, and read nothing back from it.

  /// Returns the batch's mean loss in float32. `teacher_outputs` is in the user's units, or
  /// undefined without a teacher.
  virtual at::Tensor loss(const at::Tensor& outputs, const Targets& targets,
                          const at::Tensor& teacher_outputs) const = 0;
  virtual std::vector<std::string> training_score_names() const { return {}; }
  /// Returns a value for each of training_score_names(); NaN under mixup or cutmix.
  virtual at::Tensor training_scores(const at::Tensor& outputs, const Targets& /*targets*/) const {
    return at::empty({0}, outputs.options().dtype(at::kFloat));
  }
  /// Merges the outputs of each sample's views, from [views, N, K] to [N, K].
  virtual at::Tensor merge_views(const at::Tensor& outputs, bool /*video*/) const {
    return outputs.mean(0);
  }
  /// Reduces outputs to what scoring needs. Unless `whole` is set, there is no room for them all.
  virtual at::Tensor digest(const at::Tensor& outputs, const at::Tensor& /*targets*/,
                            bool /*whole*/) const {
    return outputs;
  }

  // These methods run on the host.

  virtual std::vector<double> choose_thresholds(const Scored& /*scored*/) const { return {}; }
  /// Computes "loss" or one of TaskEntry::scores. Returns NaN where it is undefined.
  virtual double score(std::string_view name, const Scored& scored) const = 0;
  /// For a score that is a mean over the classes, each class's part in it; otherwise empty.
  virtual std::vector<ClassScore> class_scores(std::string_view /*name*/,
                                               const Scored& /*scored*/) const {
    return {};
  }
  /// Returns the 95% confidence interval of a score's `value`, by default from the bootstrap.
  virtual std::array<double, 2> interval(std::string_view name, double value,
                                         const Scored& scored) const;
  /// Fills in what the evaluation says of each class.
  virtual void detail(const Scored& scored, Evaluation& evaluation) const = 0;
  /// Returns report data: "mistakes", each with its "sample", worst first, and any other fields.
  virtual Json review(const Scored& scored, size_t mistakes) const = 0;

  /// Finds the labels that held-out [N, K] outputs contradict. `targets` is as in Targets.
  virtual std::vector<SuspectLabel> suspect_labels(const at::Tensor& outputs,
                                                   const at::Tensor& targets) const = 0;

  /// The columns of predictions.csv after the path, and a sample's cells there.
  virtual std::string table_header() const = 0;
  virtual std::string table_row(const Scored& scored, int64_t sample, bool readable) const = 0;

  /// Converts [N, K] logits to probabilities; undefined for a task that has none.
  virtual at::Tensor probabilities(const at::Tensor& /*logits*/) const { return {}; }
  /// How much each of these [N, K] outputs counts in a heat map. By default only the largest does.
  virtual at::Tensor heat_map_weights(const at::Tensor& outputs) const {
    return (outputs == outputs.amax(1, /*keepdim=*/true)).to(at::kFloat);
  }

  /// These format a result for `predict`: outputs in the user's units, and the `top` classes.
  virtual std::string answer_header() const = 0;
  virtual Answer answer(std::span<const double> outputs, size_t top) const = 0;

 private:
  TaskSpec spec_;
};

struct TaskEntry {
  std::string name;
  LabelKind labels;
  /// The task's metrics besides the loss. The first is the default eval_metric.
  std::vector<std::string> scores;
  std::shared_ptr<const Task> (*make)(TaskSpec spec, const LossSpec& loss, at::Device device);
};

template <class Kind>
std::shared_ptr<const Task> make_as(TaskSpec spec, const LossSpec& loss, at::Device device) {
  return std::make_shared<Kind>(std::move(spec), loss, device);
}

/// Throws InputError for an unknown name, and suggests the nearest one.
const TaskEntry& find_task(const std::string& name);

/// A task that only scores and predicts needs no loss.
std::shared_ptr<const Task> make_task(const TaskSpec& spec, const LossSpec& loss = {},
                                      at::Device device = at::kCPU);

}  // namespace trainer
