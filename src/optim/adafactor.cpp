// Adafactor, as in timm with a given rate: a large weight keeps its squared gradients only as the
// means of its rows and of its columns.

#include "optim/update_rule.h"

namespace trainer {
namespace {

// The first of the two neighbouring dimensions that are factored: a convolution's channels, else
// the last two. -1 if neither pair is large enough.
int64_t factored_dim(const at::Tensor& weight) {
  constexpr int64_t kLargestUnfactored = 16;
  if (weight.dim() < 2) return -1;
  for (const int64_t dim : {int64_t{0}, weight.dim() - 2}) {
    if (std::min(weight.size(dim), weight.size(dim + 1)) > kLargestUnfactored) return dim;
  }
  return -1;
}

bool is_factored(const at::Tensor& weight) { return factored_dim(weight) >= 0; }

at::Tensor whole_average(const at::Tensor& weight) {
  return is_factored(weight) ? at::Tensor() : at::zeros_like(weight);
}

// The state that lacks the first (0) or the second (1) factored dimension.
template <int Averaged>
at::Tensor factored_average(const at::Tensor& weight) {
  if (!is_factored(weight)) return {};
  return weight.new_zeros(weight.select(factored_dim(weight) + Averaged, 0).sizes());
}

at::Tensor no_average(const at::Tensor& /*weight*/) { return {}; }

// Moves the averages of rows and columns, and divides each gradient by the root of their product.
TensorVector factored_directions(const Update& u, double eps) {
  TensorVector directions(u.weights.size());
  for (const std::vector<size_t>& members : group_by_shape(u.weights)) {
    const int64_t dim = factored_dim(u.weights[members[0]]) + 1;  // in the stack
    const at::Tensor gradients = at::stack(pick(u.gradients, members)).contiguous();
    gradients.mul_(u.scale).clamp_(-u.limit, u.limit);
    const at::Tensor squares = gradients.square().add_(eps);
    const auto moved = [&](at::TensorList slot, int64_t averaged) {
      const TensorVector stored = pick(slot, members);
      const at::Tensor before = at::stack(stored);
      const at::Tensor after =
          at::where(u.skip.to(at::kBool), before, before * u.b + squares.mean(averaged) * u.a);
      at::_foreach_copy_(stored, after.unbind());
      return after.unsqueeze(averaged);
    };
    const at::Tensor rows = moved(u.rows, dim + 1);
    gradients.mul_((rows / rows.mean(dim, /*keepdim=*/true)).rsqrt_());
    gradients.mul_(moved(u.columns, dim).rsqrt());
    for (int64_t row = 0; const size_t i : members)
      directions[i] = at::empty_like(u.weights[i]).copy_(gradients[row++]);
  }
  return directions;
}

void adafactor(Update& whole, const RuleOptions& o) {
  constexpr double kForgetting = -0.8;
  whole.a = whole.steps.to(at::kDouble).pow(kForgetting);
  whole.b = 1 - whole.a;
  for (const bool factored : {false, true}) {
    whole.with_part(is_factored, factored, [&](Update& u) {
      const TensorVector directions = factored ? factored_directions(u, o.eps) : TensorVector();
      if (factored) {
        u.gradients = directions;
        u.scale.reset();
        u.limit = INFINITY;
      }
      const formula::Adafactor step{formula::Beta(o.beta1), static_cast<float>(u.weight_decay),
                                    factored};
      const at::Tensor sums = u.measure(formula::AdafactorSquares{step, static_cast<float>(o.eps)});
      // No direction's root mean square is above 1.
      u.factors = (sums[0] / sums[1]).clamp_min_(1).rsqrt_();
      u.move(step);
    });
  }
}

}  // namespace

UpdateRule adafactor_rule(const RuleOptions& options) {
  return {adafactor,
          options,
          {{.name = "exp_avg_sq", .make = whole_average},
           {.name = "exp_avg", .make = options.beta1 > 0 ? nullptr : no_average},
           {.name = "exp_avg_sq_row", .make = factored_average<1>},
           {.name = "exp_avg_sq_col", .make = factored_average<0>}}};
}

}  // namespace trainer
