#pragma once

#include <memory>
#include <string>
#include <vector>

#include "trainer/optim/optimizer.h"

namespace trainer {

using TensorVector = std::vector<at::Tensor>;

/// A kind of state that a rule keeps for each parameter.
struct Slot {
  std::string name;
  double initial = 0;
  /// One number rather than one for each element.
  bool scalar = false;
};

/// One update of parameters that share their rates. All tensors of a parameter share its layout.
struct Update {
  const TensorVector& parameters;
  const TensorVector& gradients;
  /// slots[s][i] is the s-th slot of parameters[i].
  const std::vector<TensorVector>& slots;
  const at::Tensor& lr;
  double weight_decay;
  /// The updates made so far, this one included.
  const at::Tensor& steps;
  const at::Tensor& skip;
  /// Of all groups' gradients; defined only if the rule asks for it.
  const at::Tensor& gradient_norm;
};

/// The maths of one optimizer.
class UpdateRule {
 public:
  virtual ~UpdateRule() = default;
  virtual std::vector<Slot> slots() const = 0;
  virtual bool needs_gradient_norm() const { return false; }
  virtual void apply(const Update& update) const = 0;
};

struct RuleOptions {
  double momentum;
  double eps;
  double beta1;
  double beta2;
  /// Picks the second of a rule's two forms, which its factory names.
  bool variant;
};

using RuleFactory = std::unique_ptr<UpdateRule>(const RuleOptions&);

// On LibTorch's fused kernels.
RuleFactory sgd_rule;   // variant: Nesterov
RuleFactory adam_rule;  // variant: decoupled weight decay

// On flat tensors.
RuleFactory nadam_rule;
RuleFactory radam_rule;  // variant: decoupled weight decay
RuleFactory adadelta_rule;
RuleFactory rmsprop_rule;  // variant: TensorFlow's
RuleFactory novograd_rule;
RuleFactory lamb_rule;
RuleFactory lars_rule;  // variant: Nesterov
RuleFactory adamp_rule;
RuleFactory sgdp_rule;

}  // namespace trainer
