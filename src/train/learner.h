#pragma once

#include <functional>
#include <optional>

#include "checkpoint/snapshot.h"
#include "device/transfer.h"
#include "dist/data_parallel.h"
#include "dist/gradient_sum.h"
#include "ops/gradient_slot.h"
#include "optim/flat_weights.h"
#include "optim/gradients.h"
#include "optim/loss_scaler.h"
#include "optim/optimizer.h"
#include "runtime/runtime.h"
#include "runtime/step_graph.h"
#include "train/objective.h"

namespace trainer {

/// Memory ran out in a forward or backward pass, and the learner is as it was before the update.
class BatchTooLarge : public Error {
 public:
  BatchTooLarge(std::string_view cause, bool gpu) : Error("{}", cause), on_gpu(gpu) {}

  /// Whether it was GPU memory that ran out, rather than the host's.
  bool on_gpu;
};

/// A model and all that trains it. Every rank makes the same calls.
class Learner {
 public:
  /// The columns of what update() returns. The task's training scores come last.
  enum Outcome : uint8_t { kLoss, kGradNorm, kSkipped, kLossScale, kFirstScore };

  Learner(const ModelSpec& model, const TaskSpec& task, const SolverSpec& solver,
          const Runtime& runtime);

  Classifier& model() { return *model_; }
  const Task& task() const { return *task_; }
  bool has_ema() const { return ema_.has_value(); }

  /// The training step: one update from the next grad_accum_steps batches. An update whose
  /// gradients are not finite changes nothing. Returns its Outcome without waiting for the device.
  /// May throw BatchTooLarge.
  at::Tensor update(const std::function<HostBatch()>& next_batch, Rates rates);
  /// Takes the memory that an update's passes would, but changes nothing and talks to no other
  /// rank. May throw BatchTooLarge.
  void dry_run(const HostBatch& batch);
  /// Sets how many batches are accumulated into one update.
  void set_accumulation(int batches);
  /// Makes updates record the forward and backward passes once and then replay them, unless the
  /// spec rules that out.
  void record_updates(Recorder recorder);
  /// Whether the last update was replayed.
  bool replays() const { return graph_ && graph_->replays(); }
  /// Call after an epoch's last update. It leaves the memory of the passes to the evaluation.
  void finish_epoch();

  /// Takes a teacher's outputs for each keyed view and each sample that the batches index.
  void learn_from(at::Tensor teacher_outputs) { teacher_outputs_ = std::move(teacher_outputs); }
  /// Keeps the model as it is now, a probe, to blend its later answers with.
  void keep_probe();
  /// Null unless the frozen layers run apart.
  FrozenTrunk* trunk() const { return objective_->trunk(); }

  /// Takes the weights into the stochastic weight average.
  void add_to_swa();
  /// Loads the stochastic weight average into the model. Returns how many models went into it.
  int64_t take_swa_weights();
  /// Makes BatchNorm's statistics the mean over this batch and the `seen` before it. The model is
  /// not fit for training afterwards.
  void update_statistics(const HostBatch& batch, int64_t seen);

  /// Averages the ranks' running statistics.
  void average_statistics();
  /// Gives every rank rank 0's running statistics.
  void broadcast_statistics();
  /// Calls `use` while the model holds the EMA weights.
  void with_ema_weights(const std::function<void()>& use);

  /// Host copies of all state; ranks other than 0 get an empty snapshot. Throws if the weights
  /// are not finite, so that they never replace good ones.
  Snapshot capture(const RunState& state) const;
  /// Takes over whichever parts the snapshot has.
  void restore(const Snapshot& snapshot, std::string_view origin);

 private:
  at::Tensor accumulate(const std::function<HostBatch()>& next_batch);
  at::Tensor add_gradients(const Batch& batch, bool last);
  [[noreturn]] void explain_if_too_large(const std::exception& error);
  LossAndLogits forward(const Batch& batch);
  void drop_gradients();
  Batch upload(const HostBatch& batch) const;
  StateDict optimizer_state() const;
  StateDict swa_state() const;
  std::vector<std::pair<const char*, at::Tensor>> statistics() const;

  const Runtime& runtime_;
  const ModelSpec spec_;
  const SolverSpec solver_;
  int accumulation_;
  std::shared_ptr<Classifier> model_;
  FlatWeights weights_;
  std::optional<FlatWeights> ema_;
  bool optimizer_fuses_ema_ = false;
  std::optional<FlatWeights> swa_;
  at::Tensor swa_count_ = at::zeros({}, at::kLong);
  std::unique_ptr<Objective> objective_;
  StateDict trainable_;
  std::vector<at::Tensor> parameters_;
  size_t head_parameters_;
  std::optional<GradientSlots> gradient_slots_;
  std::shared_ptr<const Task> task_;

  at::Tensor teacher_outputs_;
  Optimizer optimizer_;
  LossScaler scaler_;
  Pacer pacer_;
  // parallel_ averages the gradients over the ranks; with a CUDA graph, gradient_sum_ does.
  std::optional<DataParallel> parallel_;
  std::optional<GradientSum> gradient_sum_;
  std::optional<StepGraph> graph_;
  bool has_replayed_ = false;
};

}  // namespace trainer
