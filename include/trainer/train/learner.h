#pragma once

#include <functional>
#include <optional>

#include "trainer/checkpoint/snapshot.h"
#include "trainer/dist/data_parallel.h"
#include "trainer/optim/flat_weights.h"
#include "trainer/optim/gradients.h"
#include "trainer/optim/loss_scaler.h"
#include "trainer/optim/optimizer.h"
#include "trainer/setup/runtime.h"
#include "trainer/setup/step_graph.h"
#include "trainer/train/teacher.h"

namespace trainer {

class GradientSlots;
class GradientSum;
class Pacer;
class Task;
struct ModelSpec;
struct SolverSpec;
struct TaskSpec;

/// Memory ran out in a forward or backward pass, and the learner is as it was before the update.
class BatchTooLarge : public Error {
 public:
  BatchTooLarge(std::string_view cause, bool gpu) : Error("{}", cause), on_gpu(gpu) {}

  /// Rather than on the host.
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
  void rehearse(const HostBatch& batch);
  /// From now on, so many batches make an update.
  void set_accumulation(int batches);
  /// From now on, the forward and backward passes are recorded once and then replayed, unless the
  /// spec rules that out.
  void record_updates(Recorder recorder);
  /// Whether the last update was replayed.
  bool replays() const { return graph_ && graph_->replays(); }
  /// Call after an epoch's last update. It leaves the memory of the passes to the evaluation.
  void finish_epoch();

  /// Takes the weights into the stochastic weight average.
  void add_to_swa();
  /// Gives the model that average, and returns how many went into it.
  int64_t take_swa_weights();
  /// Makes BatchNorm's statistics the mean over this batch and the `seen` before it. The model is
  /// not fit for training afterwards.
  void observe(const HostBatch& batch, int64_t seen);

  /// Averages the ranks' running statistics.
  void average_statistics();
  /// Gives every rank rank 0's running statistics.
  void broadcast_statistics();
  /// Calls `use` while the model holds the average's weights.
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
  std::pair<at::Tensor, at::Tensor> loss_and_outputs(const Batch& batch);
  void drop_gradients();
  Batch upload(const HostBatch& batch) const;
  StateDict swa_state() const;
  std::vector<std::pair<const char*, at::Tensor>> statistics() const;

  const Runtime& runtime_;
  std::shared_ptr<const SolverSpec> solver_;
  int accumulation_;
  std::shared_ptr<Classifier> model_;
  FlatWeights weights_;
  std::optional<FlatWeights> ema_;
  bool optimizer_carries_ema_ = false;
  std::optional<FlatWeights> swa_;
  at::Tensor swa_count_ = at::zeros({}, at::kLong);
  StateDict trainable_;
  std::vector<at::Tensor> parameters_;
  size_t head_parameters_;
  std::shared_ptr<GradientSlots> gradient_slots_;
  std::shared_ptr<const Task> task_;
  std::optional<Teacher> teacher_;
  Optimizer optimizer_;
  LossScaler scaler_;
  std::shared_ptr<Pacer> pacer_;
  // The first averages the gradients over the ranks, unless a graph and the second are in use.
  std::optional<DataParallel> parallel_;
  std::shared_ptr<GradientSum> gradient_sum_;
  std::optional<StepGraph> graph_;
  bool has_replayed_ = false;
};

}  // namespace trainer
