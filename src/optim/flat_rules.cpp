#include "optim/packing.h"
#include "optim/update_rule.h"

// The optimizers that LibTorch has no fused kernel for. Each is a formula on a group's packed
// tensors, so it takes a few large operations rather than a few for each parameter.

namespace trainer {
namespace {

// Copies, which a formula changes in place.
struct Step {
  at::Tensor weights;
  at::Tensor gradient;
  TensorVector slots;
  at::Tensor lr;
  double decay;
  at::Tensor t;  // float64
  const Update& update;

  TensorVector of_each(const at::Tensor& packed) const { return unpack(packed, update.parameters); }
  at::Tensor norms(const at::Tensor& packed) const {
    return at::stack(at::_foreach_norm(of_each(packed)));
  }
  void scale_each(const at::Tensor& packed, const at::Tensor& factors) const {
    at::_foreach_mul_(of_each(packed), factors.unbind());
  }
  at::Tensor bias_correction(double beta) const { return 1 - at::pow(beta, t); }
  void descend(const at::Tensor& direction) const { weights.addcmul_(direction, lr, -1); }
  void decay_through_gradient() const { gradient.add_(weights, decay); }
};

using Formula = void (*)(const Step&, const RuleOptions&);

class FlatRule final : public UpdateRule {
 public:
  FlatRule(Formula formula, const RuleOptions& options, std::vector<Slot> slots, bool needs_norm)
      : formula_(formula), options_(options), slots_(std::move(slots)), needs_norm_(needs_norm) {}

  std::vector<Slot> slots() const override { return slots_; }
  bool needs_gradient_norm() const override { return needs_norm_; }

  void apply(const Update& update) const override {
    Step step{pack(update.parameters), pack(update.gradients),       {},    update.lr,
              update.weight_decay,     update.steps.to(at::kDouble), update};
    for (size_t i = 0; i < slots_.size(); ++i) step.slots.push_back(pack(update.slots[i]));
    formula_(step, options_);

    const at::Tensor skip = update.skip.to(at::kBool);
    const auto commit = [&](const TensorVector& live, const at::Tensor& updated) {
      at::_foreach_copy_(live, unpack(at::where(skip, pack(live), updated), live));
    };
    commit(update.parameters, step.weights);
    for (size_t i = 0; i < slots_.size(); ++i) commit(update.slots[i], step.slots[i]);
  }

 private:
  Formula formula_;
  RuleOptions options_;
  std::vector<Slot> slots_;
  bool needs_norm_;
};

std::unique_ptr<UpdateRule> rule(Formula formula, const RuleOptions& options,
                                 std::vector<Slot> slots, bool needs_norm = false) {
  return std::make_unique<FlatRule>(formula, options, std::move(slots), needs_norm);
}

void average_square(const at::Tensor& average, const at::Tensor& value, double beta) {
  average.mul_(beta).addcmul_(value, value, 1 - beta);
}

// Updates Adam's two averages, and returns what it divides by.
at::Tensor adam_denominator(const Step& s, const RuleOptions& o) {
  s.slots[0].lerp_(s.gradient, 1 - o.beta1);
  average_square(s.slots[1], s.gradient, o.beta2);
  return (s.slots[1] / s.bias_correction(o.beta2)).sqrt_().add_(o.eps);
}

// Updates the momentum buffer, and returns the direction to go against.
at::Tensor with_momentum(const Step& s, double momentum, bool nesterov) {
  s.slots[0].mul_(momentum).add_(s.gradient);
  return nesterov ? s.gradient.add(s.slots[0], momentum) : s.slots[0];
}

void nadam(const Step& s, const RuleOptions& o) {
  const auto momentum_at = [&](const at::Tensor& t) {
    return o.beta1 * (1 - 0.5 * at::pow(0.96, 0.004 * t));
  };
  const at::Tensor now = momentum_at(s.t);
  const at::Tensor next = momentum_at(s.t + 1);
  const at::Tensor product = s.slots[2].mul_(now)[0];
  s.decay_through_gradient();
  const at::Tensor denominator = adam_denominator(s, o);
  s.descend((s.gradient * ((1 - now) / (1 - product)) + s.slots[0] * (next / (1 - product * next)))
                .div_(denominator));
}

void radam(const Step& s, const RuleOptions& o) {
  if (o.variant) {
    s.weights.mul_(1 - s.lr * s.decay);
  } else {
    s.decay_through_gradient();
  }
  s.slots[0].lerp_(s.gradient, 1 - o.beta1);
  average_square(s.slots[1], s.gradient, o.beta2);
  const at::Tensor correction = s.bias_correction(o.beta2);
  const double most = 2 / (1 - o.beta2) - 1;
  const at::Tensor length = most - 2 * s.t * (1 - correction) / correction;
  const at::Tensor rectifier =
      (correction * (length - 4) * (length - 2) * most / ((most - 4) * (most - 2) * length)).sqrt();
  const at::Tensor adaptive = at::where(length > 5, rectifier / s.slots[1].sqrt().add_(o.eps), 1);
  s.descend((s.slots[0] / s.bias_correction(o.beta1)).mul_(adaptive));
}

void adadelta(const Step& s, const RuleOptions& o) {
  s.decay_through_gradient();
  average_square(s.slots[0], s.gradient, o.beta1);
  const at::Tensor delta = (s.slots[1] + o.eps).div_(s.slots[0] + o.eps).sqrt_().mul_(s.gradient);
  average_square(s.slots[1], delta, o.beta1);
  s.descend(delta);
}

void rmsprop(const Step& s, const RuleOptions& o) {
  s.decay_through_gradient();
  average_square(s.slots[0], s.gradient, o.beta1);
  const at::Tensor& buffer = s.slots[1].mul_(o.momentum);
  if (o.variant) {
    s.weights.sub_(buffer.addcdiv_(s.gradient.mul_(s.lr), (s.slots[0] + o.eps).sqrt_()));
  } else {
    s.descend(buffer.addcdiv_(s.gradient, s.slots[0].sqrt().add_(o.eps)));
  }
}

void novograd(const Step& s, const RuleOptions& o) {
  const at::Tensor squares = s.norms(s.gradient).square_();
  const at::Tensor& average = s.slots[1];
  average.copy_(at::where(average == 0, squares, average.lerp(squares, 1 - o.beta2)));
  s.scale_each(s.gradient, average.sqrt().add_(o.eps).reciprocal_());
  s.decay_through_gradient();
  s.descend(with_momentum(s, o.beta1, /*nesterov=*/false));
}

void lamb(const Step& s, const RuleOptions& o) {
  s.gradient.div_(s.update.gradient_norm.clamp_min(1));
  const at::Tensor denominator = adam_denominator(s, o);
  const at::Tensor direction = (s.slots[0] / s.bias_correction(o.beta1)).div_(denominator);
  if (s.decay != 0) {
    const at::Tensor size = s.norms(s.weights);
    const at::Tensor length = s.norms(direction.add_(s.weights, s.decay));
    s.scale_each(direction, at::where((size > 0) & (length > 0), size / length, 1));
  }
  s.descend(direction);
}

void lars(const Step& s, const RuleOptions& o) {
  constexpr double kTrust = 0.001;
  if (s.decay != 0) {
    const at::Tensor size = s.norms(s.weights);
    const at::Tensor length = s.norms(s.gradient);
    s.decay_through_gradient();
    s.scale_each(s.gradient, at::where((size > 0) & (length > 0),
                                       kTrust * size / (length + size * s.decay + o.eps), 1));
  }
  s.descend(with_momentum(s, o.momentum, o.variant));
}

// Weights whose gradient is nearly orthogonal to them, unit by unit or as a whole, are taken to be
// scale-invariant: `direction` loses its radial part there, and they decay by `decay_ratio` less.
void project_and_decay(const Step& s, const at::Tensor& direction, const at::Tensor& decay,
                       double decay_ratio, double eps) {
  constexpr double kDelta = 0.1;
  const TensorVector weights = s.of_each(s.weights);
  const TensorVector gradients = s.of_each(s.gradient);
  const TensorVector directions = s.of_each(direction);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i].dim() <= 1) {
      weights[i].mul_(1 - decay);
      continue;
    }
    at::Tensor projected = at::zeros({}, s.t.options().dtype(at::kBool));
    for (const int64_t rows : {weights[i].size(0), int64_t{1}}) {
      const int64_t columns = weights[i].numel() / rows;
      // Both layouts keep the elements of a unit together.
      const auto as_rows = [&](const at::Tensor& tensor) {
        return tensor.as_strided({rows, columns}, {columns, 1});
      };
      const at::Tensor w = as_rows(weights[i]);
      const at::Tensor d = as_rows(directions[i]);
      const at::Tensor cosine =
          at::cosine_similarity(as_rows(gradients[i]), w, 1, eps).abs_().max();
      const at::Tensor applies = (cosine < kDelta / std::sqrt(columns)) & ~projected;
      const at::Tensor unit = w / (w.norm(2, 1, /*keepdim=*/true) + eps);
      d.sub_(unit * ((unit * d).sum(1, /*keepdim=*/true) * applies));
      projected = projected | applies;
    }
    weights[i].mul_(1 - decay * at::where(projected, decay_ratio, 1.0));
  }
}

void adamp(const Step& s, const RuleOptions& o) {
  const at::Tensor denominator = adam_denominator(s, o);
  const at::Tensor direction = s.gradient.lerp(s.slots[0], o.beta1).div_(denominator);
  project_and_decay(s, direction, s.lr * s.decay, 0.01, o.eps);
  s.descend(direction.div_(s.bias_correction(o.beta1)));
}

void sgdp(const Step& s, const RuleOptions& o) {
  const at::Tensor direction = with_momentum(s, o.momentum, /*nesterov=*/true);
  project_and_decay(s, direction, s.lr * s.decay / (1 - o.momentum), 0.1, o.eps);
  s.descend(direction);
}

}  // namespace

std::unique_ptr<UpdateRule> nadam_rule(const RuleOptions& options) {
  return rule(nadam, options,
              {{"exp_avg"}, {"exp_avg_sq"}, {.name = "mu_product", .initial = 1, .scalar = true}});
}

std::unique_ptr<UpdateRule> radam_rule(const RuleOptions& options) {
  return rule(radam, options, {{"exp_avg"}, {"exp_avg_sq"}});
}

std::unique_ptr<UpdateRule> adadelta_rule(const RuleOptions& options) {
  return rule(adadelta, options, {{"square_avg"}, {"acc_delta"}});
}

std::unique_ptr<UpdateRule> rmsprop_rule(const RuleOptions& options) {
  return rule(rmsprop, options, {{"square_avg", options.variant ? 1.0 : 0.0}, {"momentum_buffer"}});
}

std::unique_ptr<UpdateRule> novograd_rule(const RuleOptions& options) {
  return rule(novograd, options, {{"exp_avg"}, {.name = "exp_avg_sq", .scalar = true}});
}

std::unique_ptr<UpdateRule> lamb_rule(const RuleOptions& options) {
  return rule(lamb, options, {{"exp_avg"}, {"exp_avg_sq"}}, /*needs_norm=*/true);
}

std::unique_ptr<UpdateRule> lars_rule(const RuleOptions& options) {
  return rule(lars, options, {{"momentum_buffer"}});
}

std::unique_ptr<UpdateRule> adamp_rule(const RuleOptions& options) {
  return rule(adamp, options, {{"exp_avg"}, {"exp_avg_sq"}});
}

std::unique_ptr<UpdateRule> sgdp_rule(const RuleOptions& options) {
  return rule(sgdp, options, {{"momentum"}});
}

}  // namespace trainer
