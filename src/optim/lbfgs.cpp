#include "optim/lbfgs.h"

#include <deque>

namespace trainer {
namespace {

constexpr size_t kRememberedSteps = 12;
constexpr int kMaxSteps = 500;

double scalar_product(const at::Tensor& x, const at::Tensor& y) {
  return x.flatten().dot(y.flatten()).item<double>();
}

// A step, and how the gradient changed over it.
struct Secant {
  at::Tensor step;
  at::Tensor change;
  double curvature = scalar_product(step, change);
};

// The gradient over the curvature that the secants imply.
at::Tensor newton_direction(const std::deque<Secant>& secants, const at::Tensor& gradient) {
  at::Tensor direction = gradient.clone();
  if (secants.empty()) return direction;
  std::vector<double> shares(secants.size());
  for (size_t i = secants.size(); i-- > 0;) {
    shares[i] = scalar_product(secants[i].step, direction) / secants[i].curvature;
    direction.sub_(secants[i].change, shares[i]);
  }
  direction.mul_(secants.back().curvature /
                 scalar_product(secants.back().change, secants.back().change));
  for (size_t i = 0; const Secant& secant : secants)
    direction.add_(secant.step,
                   shares[i++] - scalar_product(secant.change, direction) / secant.curvature);
  return direction;
}

}  // namespace

at::Tensor minimize(const std::function<ValueAndGradient(const at::Tensor&)>& function,
                    at::Tensor start, double tolerance) {
  at::Tensor point = std::move(start);
  ValueAndGradient here = function(point);
  std::deque<Secant> secants;
  for (int count = 0; count < kMaxSteps; ++count) {
    at::Tensor step = -newton_direction(secants, here.gradient);
    ValueAndGradient there = function(point + step);
    for (;; there = function(point + step.mul_(0.3))) {
      const double promised = -scalar_product(step, here.gradient);
      if (!(promised > tolerance * here.value)) return point;
      if (there.value <= here.value - 1e-4 * promised) break;
    }
    if (Secant secant{step, there.gradient - here.gradient}; secant.curvature > 0)
      secants.push_back(std::move(secant));
    if (secants.size() > kRememberedSteps) secants.pop_front();
    point = point + step;
    here = std::move(there);
  }
  return point;
}

}  // namespace trainer
