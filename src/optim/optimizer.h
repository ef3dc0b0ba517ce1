#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "optim/gradients.h"
#include "optim/loss_scaler.h"
#include "trainer/device/state_dict.h"

namespace trainer {

struct OptimizerOptions {
  std::string name = "sgd";
  double momentum = 0.9;
  double eps = 1e-8;
  /// If empty, the optimizer's default betas apply.
  std::vector<double> betas{};
  /// Patterns of parameters that get no weight decay, besides biases and other vectors.
  std::vector<std::string> undecayed{};
  /// Each parameter's share of the learning rate; 1 if it is not listed.
  std::map<std::string, double> lr_scales{};
};

/// The hyperparameters that a schedule sets for each update.
struct Rates {
  double lr = 0;
  double weight_decay = 0;
};

class ParameterStore;
class UpdateRule;

class Optimizer {
 public:
  /// The results of an update, as scalars on the parameters' device.
  struct Outcome {
    /// The norm is taken before clipping.
    at::Tensor gradient_norm;
    /// 1 if the update was skipped because the norm is not finite, and else 0.
    at::Tensor skipped;
  };

  /// Throws InputError if the name is unknown, or the betas do not suit it.
  static void check(const OptimizerOptions& options);
  /// Returns the default epsilon of timm's optimizer of this name.
  static double default_eps(const std::string& name);

  Optimizer(const StateDict& parameters, const OptimizerOptions& options);
  ~Optimizer();

  void set_rates(Rates rates);
  /// Unscales and clips the gradients, and updates the parameters unless the gradients are not
  /// finite. The host reads nothing back. The gradients are spent.
  Outcome update(const LossScaler& scaler, const ClipOptions& clip, size_t head_parameters);
  /// Makes each step update the EMA tensors in `averages`, matched to the parameters by name, in
  /// the pass that writes the weights. Returns false where that cannot be done.
  [[nodiscard]] bool fuse_ema(const StateDict& averages, double decay);
  /// Lookahead brings its slow and fast weights together.
  void finish_epoch();
  /// The live state: "step", and "<parameter>.<slot>" with PyTorch's names for the slots.
  StateDict state() const;

 private:
  struct Pending;

  void apply(const at::Tensor& skip, const Pending& pending);
  void sync_lookahead(const at::Tensor& due);

  std::unique_ptr<UpdateRule> rule_;
  std::unique_ptr<ParameterStore> store_;
  at::Tensor steps_;
  at::Tensor lr_;
  double weight_decay_ = 0;
  double average_decay_ = 1;
  /// Whether Lookahead's slow weights are initialised, as a scalar; undefined without Lookahead.
  at::Tensor has_slow_weights_;
};

/// Lists the optimizers' names. Each may also take the prefix lookahead_.
std::vector<std::string> optimizer_names();

}  // namespace trainer
