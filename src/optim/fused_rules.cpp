#include "optim/update_rule.h"

namespace trainer {
namespace {

class Sgd final : public UpdateRule {
 public:
  explicit Sgd(const RuleOptions& options) : options_(options) {}

  std::vector<Slot> slots() const override { return {{"momentum_buffer"}}; }

  void apply(const Update& u) const override {
    const bool has_momentum = options_.momentum > 0;
    // Without dampening, a buffer of zeros gives the same first step as PyTorch's special case.
    at::_fused_sgd_(u.parameters, u.gradients, has_momentum ? u.slots[0] : at::TensorList(),
                    u.weight_decay, options_.momentum, u.lr, /*dampening=*/0,
                    options_.variant && has_momentum,
                    /*maximize=*/false, /*is_first_step=*/false, /*grad_scale=*/{}, u.skip);
  }

 private:
  RuleOptions options_;
};

class Adam final : public UpdateRule {
 public:
  explicit Adam(const RuleOptions& options) : options_(options) {}

  std::vector<Slot> slots() const override { return {{"exp_avg"}, {"exp_avg_sq"}}; }

  void apply(const Update& u) const override {
    const auto kernel = options_.variant ? at::_ops::_fused_adamw__tensor_lr::call
                                         : at::_ops::_fused_adam__tensor_lr::call;
    kernel(u.parameters, u.gradients, u.slots[0], u.slots[1], /*max_exp_avg_sqs=*/{},
           std::vector(u.gradients.size(), u.steps), u.lr, options_.beta1, options_.beta2,
           u.weight_decay, options_.eps, /*amsgrad=*/false, /*maximize=*/false,
           /*grad_scale=*/{}, u.skip);
  }

 private:
  RuleOptions options_;
};

}  // namespace

std::unique_ptr<UpdateRule> sgd_rule(const RuleOptions& options) {
  return std::make_unique<Sgd>(options);
}

std::unique_ptr<UpdateRule> adam_rule(const RuleOptions& options) {
  return std::make_unique<Adam>(options);
}

}  // namespace trainer
