// Muon, as in timm: a matrix steps along its momentum made orthogonal, and the rest is AdamW's.

#include "optim/update_rule.h"

namespace trainer {
namespace {

// Whether Muon takes a weight depends on the rows and columns of its flattened matrix.
bool suits_muon(const at::Tensor& weight) {
  if (weight.dim() < 2 || weight.size(1) == 1) return false;
  const std::array sides{weight.size(0), weight.numel() / weight.size(0)};
  const auto [least, most] = std::ranges::minmax(sides);
  return least >= 4 && most <= 128 * least;
}

// Five Newton-Schulz steps bring the singular values of each of [N, rows, columns] near 1.
at::Tensor orthogonalized(const at::Tensor& matrices, double eps) {
  constexpr auto kSteps = std::to_array<std::array<double, 3>>({{4.0848, -6.8946, 2.9270},
                                                                {3.9505, -6.3029, 2.6377},
                                                                {3.7418, -5.5913, 2.3037},
                                                                {2.8769, -3.1427, 1.2046},
                                                                {2.8366, -3.0525, 1.2012}});
  if (matrices.size(1) > matrices.size(2)) return orthogonalized(matrices.mT(), eps).mT();
  at::Tensor x =
      matrices / at::linalg_vector_norm(matrices, 2, at::IntArrayRef{1, 2}, true).clamp_min_(eps);
  for (const auto& [a, b, c] : kSteps) {
    const at::Tensor gram = x.bmm(x.mT());
    x = x.baddbmm(gram.baddbmm(gram, gram, b, c), x, a);
  }
  return x;
}

TensorVector muon_directions(at::TensorList momenta, double eps) {
  TensorVector directions(momenta.size());
  for (const std::vector<size_t>& members : group_by_shape(momenta)) {
    const at::Tensor matrices = at::stack(pick(momenta, members)).flatten(2);
    // This gives the step the size of AdamW's, so that both take one learning rate.
    const double scale = 0.2 * std::sqrt(std::max(matrices.size(1), matrices.size(2)));
    const at::Tensor steps = orthogonalized(matrices, eps) * scale;
    for (int64_t row = 0; const size_t i : members)
      directions[i] = at::empty_like(momenta[i]).copy_(steps[row++].reshape_as(momenta[i]));
  }
  return directions;
}

void muon(Update& whole, const RuleOptions& o) {
  whole.with_part(suits_muon, true, [&](Update& u) {
    u.measure(formula::AverageGradient{formula::Beta(o.momentum)});
    const TensorVector directions = muon_directions(u.first, o.eps);
    u.gradients = directions;
    u.scale.reset();
    u.limit = INFINITY;
    u.move(formula::Sgd{{0, false}, {static_cast<float>(u.weight_decay), /*decoupled=*/true}});
  });
  const UpdateRule adamw = adam_rule({o.momentum, o.eps, o.beta1, o.beta2, /*variant=*/true});
  whole.with_part(suits_muon, false, [&](Update& u) { adamw.apply(u, adamw.options); });
}

}  // namespace

UpdateRule muon_rule(const RuleOptions& options) {
  return {muon, options, {{"exp_avg"}, {"exp_avg_sq"}}};
}

}  // namespace trainer
