#pragma once

#include <string>
#include <vector>

#include "optim/update_rule.h"

namespace trainer {

/// The parameters and their optimizer state. The state that a pass uses has its parameter's
/// layout, so that the pass walks them side by side and nothing is packed or copied in a step.
class ParameterStore {
 public:
  /// Parameters that share their rates and their type.
  struct Group {
    bool decays;
    double lr_scale;
    std::vector<std::string> names{};
    TensorVector weights{};
    /// The slots with a tensor for each parameter.
    std::array<TensorVector, 4> slots{};
    /// The scalar slot, with a number for each parameter.
    at::Tensor scalars{};
    Units units{};
    TensorVector slow_weights{};
    TensorVector averages{};

    /// Returns autograd's own gradients, and copies only one whose layout is not its weight's.
    TensorVector gradients() const;
  };

  ParameterStore(const StateDict& parameters, const OptimizerOptions& options,
                 std::vector<Slot> slots, bool looks_ahead);

  /// The parameters come in the model's order.
  const TensorVector& parameters() const { return parameters_; }
  const std::vector<Group>& groups() const { return groups_; }

  /// Pairs each parameter with the average of its name. False if one is missing or unfit to fuse.
  bool add_averages(const StateDict& averages);
  /// The live state, as "<parameter>.<slot>".
  StateDict state() const;

 private:
  std::vector<Slot> slots_;
  TensorVector parameters_;
  std::vector<Group> groups_;
};

}  // namespace trainer
