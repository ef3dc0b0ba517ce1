#include "trainer/loss/cross_entropy.h"

namespace trainer {
namespace {

at::Tensor log_probability_of(const at::Tensor& log_probabilities, const at::Tensor& labels) {
  return log_probabilities.gather(1, labels.unsqueeze(1)).squeeze(1);
}

at::Tensor smoothed_mean(const at::Tensor& of_targets, const at::Tensor& log_probabilities,
                         double smoothing) {
  if (smoothing == 0) return -of_targets.mean();
  return -at::lerp(of_targets.mean(), log_probabilities.mean(), smoothing);
}

}  // namespace

at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels, double smoothing) {
  const at::Tensor all = at::log_softmax(logits, 1, at::kFloat);
  return smoothed_mean(log_probability_of(all, labels), all, smoothing);
}

// The loss is linear in the target, so the dense [N, K] targets need never be built.
at::Tensor mixed_cross_entropy(const at::Tensor& logits, const at::Tensor& labels,
                               const at::Tensor& partner_labels, const at::Tensor& shares,
                               double smoothing) {
  const at::Tensor all = at::log_softmax(logits, 1, at::kFloat);
  const at::Tensor mixed =
      at::lerp(log_probability_of(all, partner_labels), log_probability_of(all, labels), shares);
  return smoothed_mean(mixed, all, smoothing);
}

}  // namespace trainer
