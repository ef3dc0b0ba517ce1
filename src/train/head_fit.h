#pragma once

#include "models/backbone.h"
#include "resolve/specs.h"
#include "task/task.h"

namespace trainer {

/// A training set of features and targets, whose functions read any rows on the host.
struct Examples {
  using Rows = std::function<at::Tensor(std::span<const int64_t> rows)>;

  Rows features;
  Rows targets;
  /// Each row's cross-validation fold, below HeadFit::kFolds.
  std::vector<int> folds;
};

/// The task with the loss that a head is fitted by.
std::shared_ptr<const Task> probe_task(const Specs& specs, at::Device device);

/// A linear head that minimises a task's mean loss plus penalty() / 2 times its squared weights.
class HeadFit {
 public:
  static constexpr int kFolds = 5;
  /// Cross-validation uses a random sample of at most this many rows.
  static constexpr int64_t kMaxValidated = 20'000;

  using Tick = std::function<void(std::string_view step)>;

  /// Chooses the penalty by cross-validation. It computes on `device`, which the task must be for,
  /// and returns its results on the host. `tick` is often told what it is doing, and may throw.
  HeadFit(Examples examples, const Task& task, int64_t outputs, at::Device device, Tick tick);

  /// Returns the L2 penalty for a fit to all rows.
  double penalty() const;
  /// Fits all rows to convergence, in bounded memory. Also returns its mean loss.
  std::pair<LinearHead, double> on_all_rows() const;

  /// False if all rows are in one fold, in which case the penalty is a default.
  bool validated() const { return !heads_.empty(); }
  /// For each fold, the others' held-out loss at their best penalty; and last, that of all folds.
  const std::vector<double>& least_losses() const { return least_losses_; }
  /// Gives, for these features of these rows, the outputs of heads that were not fitted to them,
  /// and whose penalty they did not choose. It computes on the host, and may outlive this.
  std::function<at::Tensor(const at::Tensor& features, std::span<const int64_t> rows)>
  held_out_heads() const;
  at::Tensor held_out(std::span<const int64_t> rows) const {
    return held_out_heads()(examples_.features(rows), rows);
  }

 private:
  struct Chunk {
    /// The features are centred on their mean.
    at::Tensor features;
    at::Tensor targets;
  };
  /// Calls its argument with each chunk of some rows.
  using Pass = std::function<void(const std::function<void(const Chunk&)>&)>;

  Chunk read_chunk(std::span<const int64_t> rows) const;
  LinearHead zero_head() const;
  void measure_spread(const at::Tensor& features);
  void measure_curvature(const at::Tensor& targets);
  void cross_validate(const std::vector<Chunk>& parts);
  /// The heads in fit() and summed_loss() take centred features.
  LinearHead fit(const Pass& pass, int64_t rows, double strength, const LinearHead& start,
                 double tolerance, std::string_view step) const;
  /// The same head for features that are not centred.
  LinearHead on_host(const LinearHead& head) const;
  double summed_loss(const Chunk& chunk, const LinearHead& head) const;

  Examples examples_;
  const Task& task_;
  int64_t outputs_;
  at::Device device_;
  Tick tick_;

  at::Tensor mean_;
  /// The features' principal axes, as columns, and on the host the variance along each.
  at::Tensor axes_;
  at::Tensor variances_;
  /// The second derivative of one sample's loss with respect to an output.
  double curvature_ = 1;
  /// The penalty on the summed loss, which so holds for any number of rows.
  double strength_ = 0;
  /// One head for each fold, fitted to the other folds.
  std::vector<LinearHead> heads_;
  std::vector<double> least_losses_ = std::vector<double>(kFolds + 1, INFINITY);
};

}  // namespace trainer
