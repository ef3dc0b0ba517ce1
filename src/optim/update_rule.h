#pragma once

#include <functional>
#include <string>
#include <vector>

#include "optim/optimizer.h"
#include "optim/update_pass.h"

namespace trainer {

/// A kind of state that a rule keeps for each parameter.
struct Slot {
  std::string name;
  double initial = 0;
  /// Whether it holds one number for each parameter, rather than one for each element.
  bool scalar = false;
  /// If set, it makes a weight's state, which may have another shape or be undefined.
  at::Tensor (*make)(const at::Tensor& weight) = nullptr;
};

/// Maps output units to their parameters, in tensors on the parameters' device.
struct Units {
  /// Where each parameter's units begin, and then where the last one's end.
  at::Tensor offsets;
  /// Each unit's parameter.
  at::Tensor owners;
  /// Each parameter's elements, and those of one of its units. Both are infinite for a vector.
  at::Tensor whole_lengths;
  at::Tensor unit_lengths;
};

/// One update of parameters that share their rates. `first`, `second`, `rows` and `columns` are
/// the slots that are not scalar.
struct Update : UpdatePass {
  /// Runs a pass that leaves the weights and their averages unchanged, and returns its sums.
  at::Tensor measure(const formula::Any& formula) const {
    UpdatePass without_averages = *this;
    without_averages.averages = {};
    return run_update_pass(formula, without_averages);
  }
  /// Runs the pass that changes the weights.
  void move(const formula::Any& formula) const { run_update_pass(formula, *this); }
  /// Calls `use` with the update of the weights for which `test` gives `answer`, if there are any.
  void with_part(bool (*test)(const at::Tensor& weight), bool answer,
                 const std::function<void(Update&)>& use) const;

  at::TensorList rows{};
  at::TensorList columns{};
  /// The scalar slot: a number for each parameter.
  at::Tensor scalars{};
  Units units{};
  double weight_decay = 0;
  /// The updates made so far, this one included.
  at::Tensor steps{};
  /// The norm of all groups' clipped gradients; defined only if the rule needs it.
  at::Tensor gradient_norm{};
};

/// The positions of the tensors of each shape, which can be stacked and so share their launches.
std::vector<std::vector<size_t>> group_by_shape(at::TensorList tensors);
TensorVector pick(at::TensorList tensors, const std::vector<size_t>& positions);

struct RuleOptions {
  double momentum;
  double eps;
  double beta1;
  double beta2;
  /// Picks the second of a rule's two forms, which its factory names.
  bool variant;
};

/// The maths of one optimizer: its passes, and the few numbers that it works out between them.
class UpdateRule {
 public:
  void (*apply)(Update&, const RuleOptions&);
  RuleOptions options;
  std::vector<Slot> slots;
  bool needs_gradient_norm = false;
};

using RuleFactory = UpdateRule(const RuleOptions&);

RuleFactory sgd_rule;   // variant: Nesterov
RuleFactory adam_rule;  // variant: decoupled weight decay
RuleFactory nadam_rule;
RuleFactory radam_rule;  // variant: decoupled weight decay
RuleFactory lion_rule;
RuleFactory muon_rule;
RuleFactory adafactor_rule;
RuleFactory adadelta_rule;
RuleFactory rmsprop_rule;  // variant: TensorFlow's
RuleFactory novograd_rule;
RuleFactory lamb_rule;
RuleFactory lars_rule;  // variant: Nesterov
RuleFactory adamp_rule;
RuleFactory sgdp_rule;

}  // namespace trainer
