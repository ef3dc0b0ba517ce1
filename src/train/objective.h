#pragma once

#include "loader/batch.h"
#include "resolve/specs.h"
#include "runtime/runtime.h"
#include "task/task.h"
#include "train/frozen_trunk.h"

namespace trainer {

struct LossAndLogits {
  /// The batch's mean loss, in float32.
  at::Tensor loss;
  /// The logits from which the training scores are computed.
  at::Tensor logits;
};

/// What a training step minimises. It runs the model itself, so it may take forward_features() or
/// forward_intermediates() as well as the logits.
class Objective {
 public:
  Objective() = default;
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;
  virtual ~Objective() = default;

  /// Called under autocast. It must read nothing back from the device, and what the host does in it
  /// may depend on shapes alone, so that a GPU can replay it.
  virtual LossAndLogits compute(Classifier& model, const Task& task, const Batch& batch) const = 0;
  /// What learns besides the model. A snapshot keeps it with the optimizer's state.
  virtual StateDict parameters() const { return {}; }
  /// What the model sees of a batch's images.
  virtual at::Tensor model_input(const at::Tensor& images) const { return images; }
  /// Null unless it runs the frozen layers apart.
  virtual FrozenTrunk* trunk() const { return nullptr; }
};

/// The task's loss on the labels, or with a teacher, distillation. `spec` is the student's.
std::unique_ptr<Objective> make_objective(const SolverSpec& solver, const ModelSpec& spec,
                                          Classifier& model, const Runtime& runtime);

}  // namespace trainer
