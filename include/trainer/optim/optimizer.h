#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "trainer/device/state_dict.h"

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

class UpdateRule;

class Optimizer {
 public:
  /// Throws InputError if the name is unknown, or the betas do not suit it.
  static void check(const OptimizerOptions& options);

  Optimizer(const StateDict& parameters, const OptimizerOptions& options);
  ~Optimizer();

  /// The learning rate goes to the device, so a recorded step() follows it. The weight decay does
  /// not.
  void set_rates(Rates rates);
  /// Updates the parameters from their gradients, unless `skip`, a float32 scalar on their
  /// device, is 1. The host never reads it.
  void step(const at::Tensor& skip);
  /// Lookahead brings its slow and fast weights together.
  void finish_epoch();
  /// The live state: "step", and "<parameter>.<slot>" with PyTorch's names for the slots.
  StateDict state() const;

 private:
  struct Group;

  void look_back(const at::Tensor& due);

  std::unique_ptr<UpdateRule> rule_;
  std::vector<Group> groups_;
  at::Tensor steps_;
  at::Tensor lr_;
  double weight_decay_ = 0;
  /// Undefined without lookahead.
  at::Tensor has_slow_weights_;
};

/// Without the prefix lookahead_, which each may have.
std::vector<std::string> optimizer_names();

}  // namespace trainer
