#pragma once

#include <cmath>
#include <variant>

#include "ops/portable.h"

// What the optimizers do to one element of a parameter. Our kernels run a formula on floats, and
// their reference runs it on lists of tensors. Its argument `e` has:
//
//   weight, first, second   the element and its two slots of state, which it may assign to
//   gradient                unscaled and clipped
//   factor                  a number for each parameter, or for each of its units
//   lr, a, b, c             numbers that change from step to step; a formula says what its own are
//   sum_squares(k, x), sum_products(k, x, y)   add to sum k of the parameter or unit
namespace trainer::formula {

using std::sqrt;

inline constexpr int kSums = 4;

TRAINER_PORTABLE float sign(float x) { return x > 0 ? 1.0F : (x < 0 ? -1.0F : 0.0F); }

/// The shares of an exponential average. 1 - beta would lose digits in float32.
struct Beta {
  explicit Beta(double beta) : keep(static_cast<float>(beta)), take(static_cast<float>(1 - beta)) {}
  TRAINER_PORTABLE auto mix(const auto& average, const auto& value) const {
    return average * keep + value * take;
  }

  float keep;
  float take;
};

/// Weight decay, through the gradient or beside it.
struct Decay {
  TRAINER_PORTABLE auto gradient(const auto& e) const {
    return decoupled || rate == 0 ? e.gradient : e.gradient + e.weight * rate;
  }
  TRAINER_PORTABLE void descend(auto& e, const auto& direction) const {
    const auto step = direction * e.lr;
    e.weight = e.weight - (decoupled ? step + e.weight * rate * e.lr : step);
  }

  float rate;
  bool decoupled = false;
};

/// Keeps its buffer in `first`. Starting from zeros gives PyTorch's special first step.
struct Momentum {
  TRAINER_PORTABLE void gather(auto& e, const auto& gradient) const {
    e.first = e.first * rate + gradient;
  }
  template <class Value>
  TRAINER_PORTABLE Value direction(const auto& e, const Value& gradient) const {
    if (nesterov) return gradient + e.first * rate;
    return e.first;
  }
  TRAINER_PORTABLE void descend(auto& e, const auto& gradient) const {
    gather(e, gradient);
    e.weight = e.weight - direction(e, gradient) * e.lr;
  }

  float rate;
  bool nesterov;
};

/// Adam's two moments. `a` is the bias correction of the second.
struct Moments {
  TRAINER_PORTABLE void gather(auto& e, const auto& gradient) const {
    e.first = beta1.mix(e.first, gradient);
    e.second = beta2.mix(e.second, gradient * gradient);
  }
  TRAINER_PORTABLE auto denominator(const auto& e) const { return sqrt(e.second * e.a) + eps; }
  /// `b` is the bias correction of the first moment.
  TRAINER_PORTABLE auto direction(const auto& e) const { return e.first * e.b / denominator(e); }

  Beta beta1;
  Beta beta2;
  float eps;
};

struct GradientSquares {
  TRAINER_PORTABLE void operator()(auto& e) const { e.sum_squares(0, e.gradient); }
};

struct Sgd {
  TRAINER_PORTABLE void operator()(auto& e) const {
    if (momentum.rate == 0) {
      decay.descend(e, decay.gradient(e));
    } else {
      momentum.descend(e, decay.gradient(e));
    }
  }

  Momentum momentum;
  Decay decay;
};

struct Adam {
  TRAINER_PORTABLE void operator()(auto& e) const {
    moments.gather(e, decay.gradient(e));
    decay.descend(e, moments.direction(e));
  }

  Moments moments;
  Decay decay;
};

/// `b` and `c` are the shares of the average and of the gradient.
struct Nadam {
  TRAINER_PORTABLE void operator()(auto& e) const {
    const auto gradient = decay.gradient(e);
    moments.gather(e, gradient);
    decay.descend(e, (e.first * e.b + gradient * e.c) / moments.denominator(e));
  }

  Moments moments;
  Decay decay;
};

/// `b` and `c` are the shares of the adaptive step and of the plain one.
struct Radam {
  TRAINER_PORTABLE void operator()(auto& e) const {
    moments.gather(e, decay.gradient(e));
    decay.descend(e, moments.direction(e) + e.first * e.c);
  }

  Moments moments;
  Decay decay;
};

struct Lion {
  TRAINER_PORTABLE void operator()(auto& e) const {
    decay.descend(e, sign(beta1.mix(e.first, e.gradient)));
    e.first = beta2.mix(e.first, e.gradient);
  }

  Beta beta1;
  Beta beta2;
  Decay decay;
};

struct AverageGradient {
  TRAINER_PORTABLE void operator()(auto& e) const { e.first = beta.mix(e.first, e.gradient); }

  Beta beta;
};

struct Adadelta {
  TRAINER_PORTABLE void operator()(auto& e) const {
    const auto gradient = decay.gradient(e);
    e.first = rho.mix(e.first, gradient * gradient);
    const auto delta = sqrt((e.second + eps) / (e.first + eps)) * gradient;
    e.second = rho.mix(e.second, delta * delta);
    decay.descend(e, delta);
  }

  Beta rho;
  float eps;
  Decay decay;
};

struct Rmsprop {
  TRAINER_PORTABLE void operator()(auto& e) const {
    const auto gradient = decay.gradient(e);
    e.first = alpha.mix(e.first, gradient * gradient);
    if (as_tensorflow) {
      e.second = e.second * momentum + gradient * e.lr / sqrt(e.first + eps);
      e.weight = e.weight - e.second;
    } else {
      e.second = e.second * momentum + gradient / (sqrt(e.first) + eps);
      decay.descend(e, e.second);
    }
  }

  Beta alpha;
  float eps;
  float momentum;
  Decay decay;
  bool as_tensorflow;
};

/// `factor` normalises the gradient.
struct Novograd {
  TRAINER_PORTABLE void operator()(auto& e) const {
    momentum.descend(e, e.gradient * e.factor + e.weight * decay);
  }

  Momentum momentum;
  float decay;
};

struct LarsSquares {
  TRAINER_PORTABLE void operator()(auto& e) const {
    e.sum_squares(0, e.weight);
    e.sum_squares(1, e.gradient);
  }
};

/// `factor` is the trust ratio.
struct Lars {
  TRAINER_PORTABLE void operator()(auto& e) const {
    momentum.descend(e, decay.gradient(e) * e.factor);
  }

  Momentum momentum;
  Decay decay;
};

/// `c` scales the gradient, and `factor` is the trust ratio.
struct Lamb {
  TRAINER_PORTABLE auto direction(const auto& e) const {
    return moments.direction(e) + e.weight * decay;
  }
  TRAINER_PORTABLE void operator()(auto& e) const {
    e.weight = e.weight - direction(e) * e.factor * e.lr;
  }

  Moments moments;
  float decay;
};

struct LambMoments {
  TRAINER_PORTABLE void operator()(auto& e) const {
    lamb.moments.gather(e, e.gradient * e.c);
    e.sum_squares(0, e.weight);
    e.sum_squares(1, lamb.direction(e));
  }

  Lamb lamb;
};

/// `first` averages the squared gradients, unless the weight is `factored`, whose gradient comes
/// divided by the root of that already. `second` averages the steps, unless beta1 is 0. `factor`
/// clips a step.
struct Adafactor {
  TRAINER_PORTABLE auto direction(const auto& e) const {
    return factored ? e.gradient : e.gradient / sqrt(e.first);
  }
  TRAINER_PORTABLE void operator()(auto& e) const {
    const auto step = direction(e) * e.factor * e.lr;
    const auto decayed = e.weight - e.weight * decay * e.lr;
    if (beta1.keep == 0) {
      e.weight = decayed - step;
    } else {
      e.second = beta1.mix(e.second, step);
      e.weight = decayed - e.second;
    }
  }

  Beta beta1;
  float decay;
  bool factored;
};

/// `a` and `b` are the shares of the new square and of the average. Sum 1 counts the elements.
struct AdafactorSquares {
  TRAINER_PORTABLE void operator()(auto& e) const {
    if (!step.factored) e.first = e.first * e.b + (e.gradient * e.gradient + eps) * e.a;
    e.sum_squares(0, step.direction(e));
    e.sum_squares(1, e.gradient * 0.0F + 1.0F);
  }

  Adafactor step;
  float eps;
};

/// AdamP's step, before its projection.
struct NesterovAdam {
  TRAINER_PORTABLE void gather(auto& e, const auto& gradient) const { moments.gather(e, gradient); }
  TRAINER_PORTABLE auto direction(const auto& e, const auto& gradient) const {
    return moments.beta1.mix(e.first, gradient) * e.b / moments.denominator(e);
  }

  Moments moments;
};

/// Moves the state of `Inner`, and takes the sums that decide on a projection.
template <class Inner>
struct Angles {
  TRAINER_PORTABLE void operator()(auto& e) const {
    inner.gather(e, e.gradient);
    e.sum_squares(0, e.weight);
    e.sum_squares(1, e.gradient);
    e.sum_products(2, e.weight, e.gradient);
    e.sum_products(3, e.weight, inner.direction(e, e.gradient));
  }

  Inner inner;
};

/// `factor` is the weight decay less the radial part of the step: both are multiples of the weight.
template <class Inner>
struct Projected {
  TRAINER_PORTABLE void operator()(auto& e) const {
    e.weight = e.weight - (inner.direction(e, e.gradient) + e.weight * e.factor) * e.lr;
  }

  Inner inner;
};

/// Lookahead's slow weights, in `first`, go the share `a` of the way to the fast ones.
struct LookaheadSync {
  TRAINER_PORTABLE void operator()(auto& e) const {
    e.first = e.first + (e.weight - e.first) * e.a;
    e.weight = e.first;
  }
};

struct Rescale {
  TRAINER_PORTABLE void operator()(auto& e) const { e.weight = e.weight * e.factor; }
};

template <class Formula>
inline constexpr bool kTakesSums =
    std::is_same_v<Formula, GradientSquares> || std::is_same_v<Formula, LarsSquares> ||
    std::is_same_v<Formula, LambMoments> || std::is_same_v<Formula, AdafactorSquares>;
template <class Inner>
inline constexpr bool kTakesSums<Angles<Inner>> = true;

using Any = std::variant<GradientSquares, Sgd, Adam, Nadam, Radam, Lion, AverageGradient, Adadelta,
                         Rmsprop, Novograd, LarsSquares, Lars, LambMoments, Lamb, AdafactorSquares,
                         Adafactor, Angles<NesterovAdam>, Projected<NesterovAdam>, Angles<Momentum>,
                         Projected<Momentum>, LookaheadSync, Rescale>;

}  // namespace trainer::formula
