#pragma once

#include "models/backbone.h"
#include "task/task.h"

namespace trainer {

/// Features and their targets, of which the functions give any rows, on the host.
struct Examples {
  using Rows = std::function<at::Tensor(std::span<const int64_t> rows)>;

  Rows features;
  Rows targets;
  /// Each row's part in the cross-validation, below HeadFit::kFolds.
  std::vector<int> folds;
};

/// A linear head that minimises a task's mean loss plus penalty() / 2 times its squared weights.
class HeadFit {
 public:
  static constexpr int kFolds = 5;
  /// Of more rows, a sample chooses the penalty.
  static constexpr int64_t kMostValidated = 20'000;

  /// Chooses the penalty by cross-validation. It computes on `device`, which the task must be for,
  /// and returns its results on the host. `tick` is called often, and may throw.
  HeadFit(Examples examples, const Task& task, int64_t outputs, at::Device device,
          std::function<void()> tick);

  /// For a fit to all rows.
  double penalty() const;
  /// Fits all rows to convergence, in bounded memory. Also returns its mean loss.
  std::pair<LinearHead, double> on_all_rows() const;

  /// False if all rows are in one part. The penalty is then a usual one.
  bool validated() const { return !heads_.empty(); }
  /// Each row's outputs from a head that was not fitted to it.
  at::Tensor held_out(std::span<const int64_t> rows) const;

 private:
  struct Chunk {
    /// Less their mean.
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
  /// The heads of these calls take features less their mean.
  LinearHead fit(const Pass& pass, int64_t rows, double strength, const LinearHead& start,
                 double tolerance) const;
  double summed_loss(const Chunk& chunk, const LinearHead& head) const;

  Examples examples_;
  const Task& task_;
  int64_t outputs_;
  at::Device device_;
  std::function<void()> tick_;

  at::Tensor mean_;
  /// The features' principal axes, as columns, and on the host the variance along each.
  at::Tensor axes_;
  at::Tensor variances_;
  /// Of one sample's loss, by an output.
  double curvature_ = 1;
  /// The penalty on the summed loss, which so holds for any number of rows.
  double strength_ = 0;
  /// For each part, fitted to the others.
  std::vector<LinearHead> heads_;
};

}  // namespace trainer
