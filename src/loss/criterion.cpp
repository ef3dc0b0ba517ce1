#include "loss/criterion.h"

namespace trainer {
namespace {

constexpr double kConsistencyWeight = 12;

at::Tensor dense_targets(const at::Tensor& logits, const Targets& targets, double smoothing) {
  const double off = smoothing / static_cast<double>(logits.size(1));
  const auto one_hot = [&](const at::Tensor& labels) {
    return at::full_like(logits, off).scatter_(1, labels.unsqueeze(1), 1 - smoothing + off);
  };
  if (!targets.own_shares.defined()) return one_hot(targets.labels);
  return at::lerp(one_hot(targets.partner_labels), one_hot(targets.labels),
                  targets.own_shares.unsqueeze(1));
}

at::Tensor jensen_shannon(const at::Tensor& logits, int views) {
  const at::Tensor logs = at::log_softmax(logits, 1).view({views, -1, logits.size(1)});
  const at::Tensor probabilities = logs.exp();
  return (probabilities * (logs - probabilities.mean(0).clamp(1e-7, 1).log())).sum(2).mean();
}

at::Tensor distillation(const at::Tensor& logits, const at::Tensor& teacher, double temperature) {
  const at::Tensor own = at::log_softmax(logits / temperature, 1);
  const at::Tensor teacher_outputs = at::log_softmax(teacher.to(at::kFloat) / temperature, 1);
  return (teacher_outputs.exp() * (teacher_outputs - own)).sum(1).mean() *
         (temperature * temperature);
}

Targets first(const Targets& targets, int64_t count) {
  const auto cut = [&](const at::Tensor& all) {
    return all.defined() ? all.narrow(0, 0, count) : all;
  };
  return {cut(targets.labels), cut(targets.partner_labels), cut(targets.own_shares)};
}

at::Tensor log_probability_of(const at::Tensor& log_probabilities, const at::Tensor& labels) {
  return log_probabilities.gather(1, labels.unsqueeze(1)).squeeze(1);
}

at::Tensor smoothed_mean(const at::Tensor& of_targets, const at::Tensor& log_probabilities,
                         double smoothing) {
  if (smoothing == 0) return -of_targets.mean();
  return -at::lerp(of_targets.mean(), log_probabilities.mean(), smoothing);
}

}  // namespace

Criterion::Criterion(CriterionOptions options, at::Device device) : options_(std::move(options)) {
  if (!options_.class_weights.empty())
    class_weights_ = at::tensor(options_.class_weights).to(device, at::kFloat);
  if (options_.binary) positive_weight_ = at::full({}, options_.binary->positive_weight, device);
}

at::Tensor Criterion::operator()(const at::Tensor& logits, const Targets& targets,
                                 const at::Tensor& teacher_logits) const {
  const at::Tensor all = logits.to(at::kFloat);
  const int views = options_.consistent_views;
  const int64_t images = all.size(0) / views;
  at::Tensor loss = views == 1 ? against_labels(all, targets)
                               : against_labels(all.narrow(0, 0, images), first(targets, images)) +
                                     kConsistencyWeight * jensen_shannon(all, views);
  if (!teacher_logits.defined()) return loss;
  return at::lerp(loss, distillation(all, teacher_logits, options_.temperature),
                  options_.teacher_share);
}

at::Tensor Criterion::against_labels(const at::Tensor& logits, const Targets& targets) const {
  const double smoothing = options_.smoothing;
  const bool mixed = targets.own_shares.defined();
  if (const auto& binary = options_.binary) {
    at::Tensor dense = dense_targets(logits, targets, smoothing);
    if (binary->target_threshold) dense.gt_(*binary->target_threshold);
    const at::Tensor mean =
        at::binary_cross_entropy_with_logits(logits, dense, class_weights_, positive_weight_);
    return binary->sum_classes ? mean * logits.size(1) : mean;
  }
  if (class_weights_.defined()) {
    // As in PyTorch: whole labels are averaged by their weights, and mixed ones by their number.
    const at::Tensor total =
        -(dense_targets(logits, targets, smoothing) * class_weights_ * at::log_softmax(logits, 1))
             .sum();
    if (mixed) return total / logits.size(0);
    const at::Tensor weight = class_weights_.index_select(0, targets.labels).sum();
    return total * at::where(weight > 0, weight.reciprocal(), 0);
  }
  if (!mixed) return cross_entropy(logits, targets.labels, smoothing);
  return mixed_cross_entropy(logits, targets.labels, targets.partner_labels, targets.own_shares,
                             smoothing);
}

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
