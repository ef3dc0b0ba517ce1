#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "trainer/device/state_dict.h"
#include "trainer/optim/gradients.h"
#include "trainer/optim/loss_scaler.h"

namespace trainer {

struct OptimizerOptions {
  std::string name = "sgd";
  double momentum = 0.9;
  double eps = 1e-8;
  /// Empty: the optimizer's own.
  std::vector<double> betas{};
  /// Patterns of parameters that get no weight decay, besides biases and other vectors.
  std::vector<std::string> undecayed{};
  /// Each parameter's share of the learning rate; 1 if it is not listed.
  std::map<std::string, double> lr_scales{};
};

/// What schedules change.
struct Rates {
  double lr = 0;
  double weight_decay = 0;
};

class ParameterStore;
class UpdateRule;

class Optimizer {
 public:
  /// Scalars on the parameters' device.
  struct Outcome {
    /// Before clipping.
    at::Tensor gradient_norm;
    /// 1 if that is not finite, and else 0.
    at::Tensor skipped;
  };

  /// Throws InputError if the name is unknown, or the betas do not suit it.
  static void check(const OptimizerOptions& options);
  /// What timm's optimizer of this name has unless it is given another.
  static double usual_eps(const std::string& name);

  Optimizer(const StateDict& parameters, const OptimizerOptions& options);
  ~Optimizer();

  /// The learning rate goes to the device, so a recorded step() follows it. The weight decay does
  /// not.
  void set_rates(Rates rates);
  /// Updates the parameters from their gradients, unless `skip`, a float32 scalar on their
  /// device, is 1. The host never reads it.
  void step(const at::Tensor& skip);
  /// Unscales and clips the gradients as LossScaler and clip_gradients() do, and steps unless they
  /// are not finite. That takes fewer passes than those calls. The gradients are spent.
  Outcome update(const LossScaler& scaler, const ClipOptions& clip, size_t head_parameters);
  /// Has each step move the parameters' namesakes in `averages` as exponential moving averages, in
  /// the pass that writes the weights. Returns false where that cannot be done.
  [[nodiscard]] bool carry_averages(const StateDict& averages, double decay);
  /// Lookahead brings its slow and fast weights together.
  void finish_epoch();
  /// The live state: "step", and "<parameter>.<slot>" with PyTorch's names for the slots.
  StateDict state() const;

 private:
  struct Pending;

  void apply(const at::Tensor& skip, const Pending& pending);
  void look_back(const at::Tensor& due);

  std::unique_ptr<UpdateRule> rule_;
  std::unique_ptr<ParameterStore> store_;
  at::Tensor steps_;
  at::Tensor lr_;
  double weight_decay_ = 0;
  double average_decay_ = 1;
  /// Undefined without lookahead.
  at::Tensor has_slow_weights_;
};

/// Without the prefix lookahead_, which each may have.
std::vector<std::string> optimizer_names();

}  // namespace trainer
