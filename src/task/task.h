#pragma once

#include <memory>
#include <span>

#include "core/label_kind.h"
#include "loss/spec.h"
#include "task/spec.h"
#include "trainer/core/scores.h"

namespace trainer {

/// What a model made of a split, on the host. Tensors have a column for each sample.
struct Scored {
  /// float32: what Task::digest() kept.
  at::Tensor digests;
  /// As in Targets, but transposed; classes are one row.
  at::Tensor targets;
  /// The columns to score: those of the readable samples, or a resampling of them.
  std::vector<int64_t> samples;
  std::vector<double> thresholds{};

  template <class T>
  static std::span<const T> row(const at::Tensor& table, int64_t index) {
    return {table.const_data_ptr<T>() + index * table.size(1), static_cast<size_t>(table.size(1))};
  }
};

/// One file's result, in both of predict's forms.
struct Answer {
  Json fields;
  /// CSV rows, without the path.
  std::vector<std::string> rows;
};

/// A label that a model which never saw its sample disagrees with.
struct Doubt {
  int64_t row;
  std::string likely;
  std::string reason;
  /// The greater, the more doubtful.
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

  // On the device. These read nothing back from it.

  /// A batch's mean, in float32. `taught` is a teacher's outputs in the user's units, or undefined.
  virtual at::Tensor loss(const at::Tensor& outputs, const Targets& targets,
                          const at::Tensor& taught) const = 0;
  virtual std::vector<std::string> training_score_names() const { return {}; }
  /// A value for each of those names; NaN if the batch is mixed.
  virtual at::Tensor training_scores(const at::Tensor& outputs, const Targets& /*targets*/) const {
    return at::empty({0}, outputs.options().dtype(at::kFloat));
  }
  /// From [views, N, K] to [N, K].
  virtual at::Tensor merge_views(const at::Tensor& outputs, bool /*video*/) const {
    return outputs.mean(0);
  }
  /// What scoring needs of each sample. Unless `whole` is set, there is no room for all outputs.
  virtual at::Tensor digest(const at::Tensor& outputs, const at::Tensor& /*targets*/,
                            bool /*whole*/) const {
    return outputs;
  }

  // On the host.

  virtual std::vector<double> choose_thresholds(const Scored& /*scored*/) const { return {}; }
  /// "loss" or one of the entry's scores. NaN where it is undefined.
  virtual double score(std::string_view name, const Scored& scored) const = 0;
  /// The 95% interval of that `value`, by default from the bootstrap.
  virtual std::array<double, 2> interval(std::string_view name, double value,
                                         const Scored& scored) const;
  /// Fills in what the evaluation says of each class.
  virtual void detail(const Scored& scored, Evaluation& evaluation) const = 0;
  /// For the report: "mistakes", each with its "sample", worst first; and anything more.
  virtual Json review(const Scored& scored, size_t mistakes) const = 0;

  /// Of these [N, K] outputs, and targets as in Targets.
  virtual std::vector<Doubt> doubts(const at::Tensor& outputs, const at::Tensor& targets) const = 0;

  /// The columns of predictions.csv after the path, and a sample's cells there.
  virtual std::string table_header() const = 0;
  virtual std::string table_row(const Scored& scored, int64_t sample, bool readable) const = 0;

  /// What [N, K] logits mean as probabilities; undefined if nothing.
  virtual at::Tensor probabilities(const at::Tensor& /*logits*/) const { return {}; }
  /// How much each of these [N, K] outputs counts in a heat map. By default only the largest does.
  virtual at::Tensor emphasis(const at::Tensor& outputs) const {
    return (outputs == outputs.amax(1, /*keepdim=*/true)).to(at::kFloat);
  }

  /// For predict. The outputs are in the user's units, and `top` is how many classes to list.
  virtual std::string answer_header() const = 0;
  virtual Answer answer(std::span<const double> outputs, size_t top) const = 0;

 private:
  TaskSpec spec_;
};

struct TaskEntry {
  std::string name;
  LabelKind labels;
  /// Besides the loss. The first is the default eval_metric.
  std::vector<std::string> scores;
  std::shared_ptr<const Task> (*make)(TaskSpec spec, const LossSpec& loss, at::Device device);
};

template <class Kind>
std::shared_ptr<const Task> make_as(TaskSpec spec, const LossSpec& loss, at::Device device) {
  return std::make_shared<Kind>(std::move(spec), loss, device);
}

/// Throws InputError, which suggests the nearest name.
const TaskEntry& find_task(const std::string& name);

/// The first that takes such labels.
const TaskEntry& task_for(LabelKind labels);

/// A task that only scores and predicts needs no loss.
std::shared_ptr<const Task> make_task(const TaskSpec& spec, const LossSpec& loss = {},
                                      at::Device device = at::kCPU);

}  // namespace trainer
