#include "optim/optimizer.h"

#include <ATen/core/grad_mode.h>
#include <fmt/ranges.h>

#include "core/error.h"
#include "core/text.h"
#include "optim/parameter_store.h"

namespace trainer {
namespace {

constexpr std::string_view kLookahead = "lookahead_";
constexpr int kLookaheadSteps = 6;
constexpr double kLookaheadShare = 0.5;

struct Kind {
  RuleFactory* factory;
  std::vector<double> betas{};
  bool variant = false;
  double eps = OptimizerOptions{}.eps;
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
        {"lion", {lion_rule, {0.9, 0.99}}},
        {"muon", {muon_rule, {0.9, 0.95}, false, 1e-7}},
        {"adamp", {adamp_rule, adam}},
        {"sgdp", {sgdp_rule}},
        {"adafactor", {adafactor_rule, {0, 0}, false, 1e-30}},
        {"adadelta", {adadelta_rule, {0.9}, false, 1e-6}},
        {"rmsprop", {rmsprop_rule, {0.9}}},
        {"rmsproptf", {rmsprop_rule, {0.9}, true, 1e-10}},
        {"novograd", {novograd_rule, {0.95, 0.98}}},
        {"nvnovograd", {novograd_rule, {0.95, 0.98}}},
        {"lamb", {lamb_rule, adam, false, 1e-6}},
        {"lars", {lars_rule}},
        {"nlars", {lars_rule, {}, true}},
    };
    for (const std::string name : {"sgd", "momentum", "adam", "adamw", "lamb", "novograd"})
      all.emplace("fused" + name, all.at(name));
    return all;
  }();
  return table;
}

const Kind& kind_named(const std::string& written) {
  const std::string name = written.substr(written.starts_with(kLookahead) ? kLookahead.size() : 0);
  if (name == "adahessian") {
    throw InputError(
        "adahessian needs second derivatives, which trainer does not compute; use adamw, at a rate "
        "that suits it");
  }
  const auto found = kinds().find(name);
  if (found == kinds().end()) {
    throw InputError("found '{}', expected one of {}; the nearest is '{}'", name,
                     fmt::join(optimizer_names(), ", "), nearest(name, optimizer_names()));
  }
  return found->second;
}

UpdateRule make_rule(const OptimizerOptions& options) {
  const Kind& kind = kind_named(options.name);
  if (!options.betas.empty() && options.betas.size() != kind.betas.size()) {
    throw InputError("{} takes {} betas, but solver.opt_betas has {}", options.name,
                     kind.betas.size(), options.betas.size());
  }
  std::vector<double> betas = options.betas.empty() ? kind.betas : options.betas;
  betas.resize(2);
  return kind.factory({options.momentum, options.eps, betas[0], betas[1], kind.variant});
}

// Our kernels write behind LibTorch's back, and a tensor's version is how others notice.
void note_change(at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) tensor.unsafeGetTensorImpl()->bump_version();
}

}  // namespace

// What is still to be done to the gradients, which our kernels do as they read them.
struct Optimizer::Pending {
  at::Tensor scale{};
  float limit = INFINITY;
  /// The gradients' norm after the pending scaling and clipping, if it is known.
  at::Tensor norm{};
};

double Optimizer::default_eps(const std::string& name) { return kind_named(name).eps; }

void Optimizer::check(const OptimizerOptions& options) { make_rule(options); }

Optimizer::Optimizer(const StateDict& parameters, const OptimizerOptions& options)
    : rule_(std::make_unique<UpdateRule>(make_rule(options))),
      steps_(at::zeros({}, parameters.at(0).second.device())),
      lr_(at::zeros_like(steps_, steps_.is_cpu() ? at::kDouble : at::kFloat)) {
  const bool looks_ahead = options.name.starts_with(kLookahead);
  store_ = std::make_unique<ParameterStore>(parameters, options, rule_->slots, looks_ahead);
  if (looks_ahead) has_slow_weights_ = at::zeros_like(steps_);
}

Optimizer::~Optimizer() = default;

void Optimizer::set_rates(Rates rates) {
  lr_.fill_(rates.lr);
  weight_decay_ = rates.weight_decay;
}

bool Optimizer::fuse_ema(const StateDict& averages, double decay) {
  // Lookahead changes the weights again after the rule's pass.
  if (has_slow_weights_.defined() || !store_->add_averages(averages)) return false;
  average_decay_ = decay;
  return true;
}

Optimizer::Outcome Optimizer::update(const LossScaler& scaler, const ClipOptions& clip,
                                     size_t head_parameters) {
  const at::NoGradGuard no_grad;
  const TensorVector& parameters = store_->parameters();
  const TensorVector gradients = gradients_of(parameters);
  const bool clips = clip.threshold > 0;
  const bool in_kernel = fits_update_kernel(parameters) && (!clips || clip.mode != ClipMode::kAgc);

  Pending pending{.scale = at::ones_like(steps_)};
  scaler.unscale(in_kernel ? at::TensorList(pending.scale) : gradients);
  const at::Tensor norm = gradient_norm(gradients) * pending.scale;
  const at::Tensor skip = norm.isfinite().logical_not_().to(at::kFloat);
  if (!clips) {
    pending.norm = norm;
  } else if (!in_kernel) {
    clip_gradients(parameters, norm, clip, head_parameters);
  } else if (clip.mode == ClipMode::kValue) {
    pending.limit = static_cast<float>(clip.threshold);
  } else {
    const at::Tensor factor = clipping_factor(norm, clip.threshold);
    pending.scale.mul_(factor);
    pending.norm = norm * factor;
  }
  apply(skip, pending);
  return {norm, skip};
}

void Optimizer::apply(const at::Tensor& skip, const Pending& pending) {
  const at::NoGradGuard no_grad;
  steps_.add_(1 - skip);
  std::vector<TensorVector> gradients;  // the updates refer to them
  gradients.reserve(store_->groups().size());
  std::vector<Update> updates;
  for (const ParameterStore::Group& group : store_->groups()) {
    updates.push_back({{.weights = group.weights,
                        .gradients = gradients.emplace_back(group.gradients()),
                        .first = group.slots[0],
                        .second = group.slots[1],
                        .skip = skip,
                        .lr = lr_ * group.lr_scale,
                        .scale = pending.scale,
                        .limit = pending.limit,
                        .averages = group.averages,
                        .average_share = static_cast<float>(1 - average_decay_)},
                       group.slots[2],
                       group.slots[3],
                       group.scalars,
                       group.units,
                       group.decays ? weight_decay_ : 0,
                       steps_});
  }
  at::Tensor norm = pending.norm;
  if (rule_->needs_gradient_norm && !norm.defined()) {
    TensorVector squares;
    for (const Update& each : updates)
      squares.push_back(each.measure(formula::GradientSquares{})[0]);
    norm = at::cat(squares).sum().sqrt_();
  }
  for (Update& each : updates) {
    each.gradient_norm = norm;
    rule_->apply(each, rule_->options);
  }
  note_change(store_->parameters());
  if (has_slow_weights_.defined()) sync_lookahead((steps_ % kLookaheadSteps == 0) * (1 - skip));
}

void Optimizer::finish_epoch() {
  if (has_slow_weights_.defined()) sync_lookahead(at::ones_like(steps_));
}

// `due` is 1 or 0. As in timm, the slow weights start as the fast ones of the first meeting.
void Optimizer::sync_lookahead(const at::Tensor& due) {
  const at::NoGradGuard no_grad;
  const at::Tensor share = 1 - (1 - kLookaheadShare) * has_slow_weights_;
  for (const ParameterStore::Group& group : store_->groups()) {
    run_update_pass(
        formula::LookaheadSync{},
        {.weights = group.weights, .first = group.slow_weights, .skip = 1 - due, .a = share});
  }
  note_change(store_->parameters());
  has_slow_weights_.clamp_min_(due);
}

StateDict Optimizer::state() const {
  StateDict state{{"step", steps_}};
  if (has_slow_weights_.defined()) state.emplace_back("lookahead_started", has_slow_weights_);
  std::ranges::move(store_->state(), std::back_inserter(state));
  return state;
}

std::vector<std::string> optimizer_names() {
  std::vector<std::string> names;
  for (const auto& entry : kinds()) names.push_back(entry.first);
  return names;
}

}  // namespace trainer
