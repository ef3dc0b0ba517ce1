#include "optim/update_rule.h"

namespace trainer {
namespace {

float single(double value) { return static_cast<float>(value); }

formula::Decay decay_of(const Update& u, bool decoupled = false) {
  return {single(u.weight_decay), decoupled};
}

formula::Moments moments_of(const RuleOptions& o) {
  return {formula::Beta(o.beta1), formula::Beta(o.beta2), single(o.eps)};
}

at::Tensor bias_correction(const Update& u, double beta) {
  return 1 - at::pow(beta, u.steps.to(at::kDouble));
}

void undo_biases(Update& u, const RuleOptions& o) {
  u.a = bias_correction(u, o.beta2).reciprocal_();
  u.b = bias_correction(u, o.beta1).reciprocal_();
}

void set_scalars(const Update& u, const at::Tensor& values) {
  u.scalars.copy_(at::where(u.skip.to(at::kBool), u.scalars, values));
}

// Where our GPU update kernel is off, SGD and Adam use LibTorch's fused kernels.
bool takes_fused_kernel(const Update& u) {
  return !u.weights[0].is_cpu() && !fits_update_kernel(u.weights);
}

void sgd(Update& u, const RuleOptions& o) {
  if (!takes_fused_kernel(u)) {
    u.move(formula::Sgd{{single(o.momentum), o.variant}, decay_of(u)});
    return;
  }
  const bool has_momentum = o.momentum > 0;
  at::_fused_sgd_(u.weights, u.gradients, has_momentum ? u.first : at::TensorList(), u.weight_decay,
                  o.momentum, u.lr, /*dampening=*/0, o.variant && has_momentum,
                  /*maximize=*/false, /*is_first_step=*/false, /*grad_scale=*/{}, u.skip);
}

void adam(Update& u, const RuleOptions& o) {
  if (!takes_fused_kernel(u)) {
    undo_biases(u, o);
    u.move(formula::Adam{moments_of(o), decay_of(u, o.variant)});
    return;
  }
  const auto kernel =
      o.variant ? at::_ops::_fused_adamw__tensor_lr::call : at::_ops::_fused_adam__tensor_lr::call;
  kernel(u.weights, u.gradients, u.first, u.second, /*max_exp_avg_sqs=*/{},
         std::vector(u.gradients.size(), u.steps), u.lr, o.beta1, o.beta2, u.weight_decay, o.eps,
         /*amsgrad=*/false, /*maximize=*/false, /*grad_scale=*/{}, u.skip);
}

void nadam(Update& u, const RuleOptions& o) {
  const auto momentum_at = [&](const at::Tensor& t) {
    return o.beta1 * (1 - 0.5 * at::pow(0.96, 0.004 * t.to(at::kDouble)));
  };
  const at::Tensor now = momentum_at(u.steps);
  const at::Tensor next = momentum_at(u.steps + 1);
  set_scalars(u, u.scalars * now);
  const at::Tensor product = u.scalars[0];
  u.a = bias_correction(u, o.beta2).reciprocal_();
  u.b = next / (1 - product * next);
  u.c = (1 - now) / (1 - product);
  u.move(formula::Nadam{moments_of(o), decay_of(u)});
}

void radam(Update& u, const RuleOptions& o) {
  const at::Tensor correction = bias_correction(u, o.beta2);
  const double most = 2 / (1 - o.beta2) - 1;
  const at::Tensor length = most - 2 * u.steps * (1 - correction) / correction;
  const at::Tensor rectifier =
      (correction * (length - 4) * (length - 2) * most / ((most - 4) * (most - 2) * length)).sqrt();
  const at::Tensor unbias = bias_correction(u, o.beta1).reciprocal_();
  u.b = at::where(length > 5, rectifier * unbias, 0);
  u.c = at::where(length > 5, 0, unbias);
  u.move(formula::Radam{moments_of(o), decay_of(u, o.variant)});
}

void lion(Update& u, const RuleOptions& o) {
  u.move(formula::Lion{formula::Beta(o.beta1), formula::Beta(o.beta2), decay_of(u, true)});
}

void adadelta(Update& u, const RuleOptions& o) {
  u.move(formula::Adadelta{formula::Beta(o.beta1), single(o.eps), decay_of(u)});
}

void rmsprop(Update& u, const RuleOptions& o) {
  u.move(formula::Rmsprop{formula::Beta(o.beta1), single(o.eps), single(o.momentum), decay_of(u),
                          o.variant});
}

void novograd(Update& u, const RuleOptions& o) {
  const at::Tensor squares = u.measure(formula::GradientSquares{})[0];
  set_scalars(u, at::where(u.scalars == 0, squares, u.scalars.lerp(squares, 1 - o.beta2)));
  u.factors = u.scalars.sqrt().add_(o.eps).reciprocal_();
  u.move(formula::Novograd{{single(o.beta1), /*nesterov=*/false}, single(u.weight_decay)});
}

// Only weights that decay, and whose two norms are not zero, get a trust ratio.
at::Tensor trust(const Update& u, const at::Tensor& norms, const at::Tensor& ratio) {
  if (u.weight_decay == 0) return at::ones_like(ratio);
  return at::where((norms[0] > 0) & (norms[1] > 0), ratio, 1);
}

void lamb(Update& u, const RuleOptions& o) {
  const formula::Lamb step{moments_of(o), single(u.weight_decay)};
  undo_biases(u, o);
  u.c = u.gradient_norm.clamp_min(1).reciprocal_();
  const at::Tensor norms = u.measure(formula::LambMoments{step}).sqrt_();
  u.factors = trust(u, norms, norms[0] / norms[1]);
  u.move(step);
}

void lars(Update& u, const RuleOptions& o) {
  constexpr double kTrust = 0.001;
  const at::Tensor norms = u.measure(formula::LarsSquares{}).sqrt_();
  u.factors = trust(u, norms, kTrust * norms[0] / (norms[1] + norms[0] * u.weight_decay + o.eps));
  u.move(formula::Lars{{single(o.momentum), o.variant}, decay_of(u)});
}

// Weights whose gradient is nearly orthogonal to them, unit by unit or as a whole, are taken to be
// scale-invariant: their step loses its radial part, and they decay by `decay_ratio` less.
template <class Inner>
void move_projected(Update& u, const Inner& inner, double decay, double decay_ratio, double eps) {
  constexpr double kDelta = 0.1;
  u.by_unit = true;
  const at::Tensor of_units = u.measure(formula::Angles<Inner>{inner});
  const Units& units = u.units;
  const auto by_parameter = [&](const at::Tensor& values, const char* reduction) {
    return at::segment_reduce(values, reduction, {}, {}, units.offsets, 0, /*unsafe=*/true);
  };
  const auto by_unit = [&](const at::Tensor& values) {
    return values.index_select(0, units.owners);
  };
  const auto cosines = [&](const at::Tensor& sums) {
    return (sums[2] / (sums[0].sqrt().clamp_min_(eps) * sums[1].sqrt().clamp_min_(eps))).abs_();
  };
  const auto projecting = [&](const at::Tensor& sums) {
    return decay * decay_ratio - sums[3] / (sums[0].sqrt() + eps).square_();
  };
  const at::Tensor of_whole = by_parameter(of_units.t().contiguous(), "sum").t();
  const at::Tensor unless_units = at::where(
      cosines(of_whole) < kDelta * units.whole_lengths.rsqrt(), projecting(of_whole), decay);
  const at::Tensor units_project =
      by_parameter(cosines(of_units), "max") < kDelta * units.unit_lengths.rsqrt();
  u.factors = at::where(by_unit(units_project), projecting(of_units), by_unit(unless_units));
  u.move(formula::Projected<Inner>{inner});
}

void adamp(Update& u, const RuleOptions& o) {
  undo_biases(u, o);
  move_projected(u, formula::NesterovAdam{moments_of(o)}, u.weight_decay, 0.01, o.eps);
}

void sgdp(Update& u, const RuleOptions& o) {
  move_projected(u, formula::Momentum{single(o.momentum), /*nesterov=*/true},
                 u.weight_decay / (1 - o.momentum), 0.1, o.eps);
}

}  // namespace

UpdateRule sgd_rule(const RuleOptions& options) { return {sgd, options, {{"momentum_buffer"}}}; }

UpdateRule adam_rule(const RuleOptions& options) {
  return {adam, options, {{"exp_avg"}, {"exp_avg_sq"}}};
}

UpdateRule nadam_rule(const RuleOptions& options) {
  return {nadam,
          options,
          {{"exp_avg"}, {"exp_avg_sq"}, {.name = "mu_product", .initial = 1, .scalar = true}}};
}

UpdateRule radam_rule(const RuleOptions& options) {
  return {radam, options, {{"exp_avg"}, {"exp_avg_sq"}}};
}

UpdateRule lion_rule(const RuleOptions& options) { return {lion, options, {{"exp_avg"}}}; }

UpdateRule adadelta_rule(const RuleOptions& options) {
  return {adadelta, options, {{"square_avg"}, {"acc_delta"}}};
}

UpdateRule rmsprop_rule(const RuleOptions& options) {
  return {rmsprop, options, {{"square_avg", options.variant ? 1.0 : 0.0}, {"momentum_buffer"}}};
}

UpdateRule novograd_rule(const RuleOptions& options) {
  return {novograd, options, {{"exp_avg"}, {.name = "exp_avg_sq", .scalar = true}}};
}

UpdateRule lamb_rule(const RuleOptions& options) {
  return {lamb, options, {{"exp_avg"}, {"exp_avg_sq"}}, /*needs_gradient_norm=*/true};
}

UpdateRule lars_rule(const RuleOptions& options) { return {lars, options, {{"momentum_buffer"}}}; }

UpdateRule adamp_rule(const RuleOptions& options) {
  return {adamp, options, {{"exp_avg"}, {"exp_avg_sq"}}};
}

UpdateRule sgdp_rule(const RuleOptions& options) { return {sgdp, options, {{"momentum"}}}; }

}  // namespace trainer
