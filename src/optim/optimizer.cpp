#include "trainer/optim/optimizer.h"

#include <fmt/ranges.h>

#include "optim/packing.h"
#include "optim/update_rule.h"
#include "trainer/core/error.h"
#include "trainer/core/text.h"
#include "trainer/optim/gradients.h"

namespace trainer {
namespace {

constexpr std::string_view kLookahead = "lookahead_";
constexpr int kLookaheadSteps = 6;
constexpr double kLookaheadShare = 0.5;

struct Kind {
  RuleFactory* factory;
  std::vector<double> betas{};
  bool variant = false;
};

const std::map<std::string, Kind>& kinds() {
  static const auto table = [] {
    const std::vector adam{0.9, 0.999};
    std::map<std::string, Kind> all{
        {"sgd", {sgd_rule, {}, true}},  // Nesterov, as in timm
        {"nesterov", {sgd_rule, {}, true}},
        {"momentum", {sgd_rule}},
        {"adam", {adam_rule, adam}},
        {"adamw", {adam_rule, adam, true}},
        {"nadam", {nadam_rule, adam}},
        {"nadamlegacy", {nadam_rule, adam}},
        {"radam", {radam_rule, adam}},
        {"radamw", {radam_rule, adam, true}},
        {"radamlegacy", {radam_rule, adam, true}},
        {"adamp", {adamp_rule, adam}},
        {"sgdp", {sgdp_rule}},
        {"adadelta", {adadelta_rule, {0.9}}},
        {"rmsprop", {rmsprop_rule, {0.9}}},
        {"rmsproptf", {rmsprop_rule, {0.9}, true}},
        {"novograd", {novograd_rule, {0.95, 0.98}}},
        {"nvnovograd", {novograd_rule, {0.95, 0.98}}},
        {"lamb", {lamb_rule, adam}},
        {"lars", {lars_rule}},
        {"nlars", {lars_rule, {}, true}},
    };
    for (const std::string name : {"sgd", "momentum", "adam", "adamw", "lamb", "novograd"})
      all.emplace("fused" + name, all.at(name));
    return all;
  }();
  return table;
}

std::unique_ptr<UpdateRule> make_rule(const OptimizerOptions& options) {
  const std::string name =
      options.name.substr(options.name.starts_with(kLookahead) ? kLookahead.size() : 0);
  const auto found = kinds().find(name);
  if (found == kinds().end()) {
    throw InputError("found '{}', expected one of {}; the nearest is '{}'", name,
                     fmt::join(optimizer_names(), ", "), nearest(name, optimizer_names()));
  }
  const Kind& kind = found->second;
  if (!options.betas.empty() && options.betas.size() != kind.betas.size()) {
    throw InputError("{} takes {} betas, but solver.opt_betas has {}", name, kind.betas.size(),
                     options.betas.size());
  }
  std::vector<double> betas = options.betas.empty() ? kind.betas : options.betas;
  betas.resize(2);
  return kind.factory({options.momentum, options.eps, betas[0], betas[1], kind.variant});
}

// The kernels walk raw memory, and are silently wrong if the layouts differ.
at::Tensor gradient_in_layout_of(const at::Tensor& parameter) {
  const at::Tensor& gradient = parameter.grad();
  for (int64_t dim = 0; dim < parameter.dim(); ++dim) {
    if (parameter.size(dim) > 1 && gradient.stride(dim) != parameter.stride(dim)) {
      return at::empty_like(parameter).copy_(gradient);
    }
  }
  return gradient.as_strided(parameter.sizes(), parameter.strides());
}

}  // namespace

// Parameters that share their rates.
struct Optimizer::Group {
  bool decays;
  double lr_scale;
  std::vector<std::string> names{};
  TensorVector parameters{};
  std::vector<TensorVector> slots{};
  at::Tensor slow_weights{};  // packed
};

void Optimizer::check(const OptimizerOptions& options) { make_rule(options); }

Optimizer::Optimizer(const StateDict& parameters, const OptimizerOptions& options)
    : rule_(make_rule(options)),
      steps_(at::zeros({}, parameters.at(0).second.device())),
      lr_(at::zeros_like(steps_, steps_.is_cpu() ? at::kDouble : at::kFloat)) {
  const at::NoGradGuard no_grad;
  const std::vector<Slot> slots = rule_->slots();
  for (const auto& [name, parameter] : parameters) {
    const bool decays =
        parameter.dim() > 1 && !name.ends_with(".bias") && !matches_any(name, options.undecayed);
    const double scale = options.lr_scales.contains(name) ? options.lr_scales.at(name) : 1;
    auto group = std::ranges::find_if(
        groups_, [&](const Group& g) { return g.decays == decays && g.lr_scale == scale; });
    if (group == groups_.end()) group = groups_.insert(group, {decays, scale});
    group->names.push_back(name);
    group->parameters.push_back(parameter);
    group->slots.resize(slots.size());
    for (size_t i = 0; i < slots.size(); ++i) {
      group->slots[i].push_back(
          at::full_like(slots[i].scalar ? steps_ : parameter, slots[i].initial));
    }
  }
  if (options.name.starts_with(kLookahead)) {
    has_slow_weights_ = at::zeros_like(steps_);
    for (Group& group : groups_) group.slow_weights = pack(group.parameters).zero_();
  }
}

Optimizer::~Optimizer() = default;

void Optimizer::set_rates(Rates rates) {
  lr_.fill_(rates.lr);
  weight_decay_ = rates.weight_decay;
}

void Optimizer::step(const at::Tensor& skip) {
  const at::NoGradGuard no_grad;
  steps_.add_(1 - skip);
  at::Tensor norm;
  if (rule_->needs_gradient_norm()) {
    TensorVector norms;
    for (const Group& group : groups_)
      norms.push_back(gradient_norm(gradients_of(group.parameters)));
    norm = at::stack(norms).norm();
  }
  for (const Group& group : groups_) {
    TensorVector gradients;
    std::ranges::transform(group.parameters, std::back_inserter(gradients), gradient_in_layout_of);
    rule_->apply({group.parameters, gradients, group.slots, lr_ * group.lr_scale,
                  group.decays ? weight_decay_ : 0, steps_, skip, norm});
  }
  if (has_slow_weights_.defined()) look_back((steps_ % kLookaheadSteps == 0) * (1 - skip));
}

void Optimizer::finish_epoch() {
  if (has_slow_weights_.defined()) look_back(at::ones_like(steps_));
}

// `due` is 1 or 0. As in timm, the slow weights start as the fast ones of the first meeting.
void Optimizer::look_back(const at::Tensor& due) {
  const at::NoGradGuard no_grad;
  const at::Tensor share = due * (1 - (1 - kLookaheadShare) * has_slow_weights_);
  for (const Group& group : groups_) {
    const at::Tensor fast = pack(group.parameters);
    group.slow_weights.lerp_(fast, share);
    at::_foreach_copy_(group.parameters,
                       unpack(fast.lerp_(group.slow_weights, due), group.parameters));
  }
  has_slow_weights_.clamp_min_(due);
}

StateDict Optimizer::state() const {
  StateDict state{{"step", steps_}};
  const bool looks_ahead = has_slow_weights_.defined();
  if (looks_ahead) state.emplace_back("lookahead_started", has_slow_weights_);
  const std::vector<Slot> slots = rule_->slots();
  for (const Group& group : groups_) {
    const TensorVector slow =
        looks_ahead ? unpack(group.slow_weights, group.parameters) : TensorVector();
    for (size_t i = 0; i < group.names.size(); ++i) {
      for (size_t slot = 0; slot < slots.size(); ++slot) {
        state.emplace_back(group.names[i] + '.' + slots[slot].name, group.slots[slot][i]);
      }
      if (looks_ahead) state.emplace_back(group.names[i] + ".lookahead_slow_buff", slow[i]);
    }
  }
  return state;
}

std::vector<std::string> optimizer_names() {
  std::vector<std::string> names;
  for (const auto& entry : kinds()) names.push_back(entry.first);
  return names;
}

}  // namespace trainer
