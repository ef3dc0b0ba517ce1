#include "loss/cell_losses.h"

namespace trainer {
namespace {

at::Tensor row_or_one(const std::vector<double>& values, double otherwise, at::Device device,
                      at::ScalarType type) {
  return at::tensor(values.empty() ? std::vector{otherwise} : values).to(device, type);
}

// NaN is unknown, and so is its blend with anything, unless it has no share in that.
at::Tensor blend(const Targets& targets, const std::function<at::Tensor(const at::Tensor&)>& read) {
  at::Tensor own = read(targets.labels);
  if (!targets.own_shares.defined()) return own;
  const at::Tensor partner = read(targets.partner_labels);
  const at::Tensor share = targets.own_shares.unsqueeze(1).to(own.scalar_type());
  return at::where(share == 1, own, at::where(share == 0, partner, at::lerp(partner, own, share)));
}

at::Tensor mean_where(const at::Tensor& known, const at::Tensor& losses) {
  return (losses * known).sum() / known.sum().clamp_min(1);
}

// The divergence of each class's two outcomes, as softened by the temperature.
at::Tensor binary_distillation(const at::Tensor& logits, const at::Tensor& teacher,
                               double temperature) {
  const at::Tensor teacher_outputs = teacher.to(at::kFloat) / temperature;
  const at::Tensor shares = teacher_outputs.sigmoid();
  return (at::binary_cross_entropy_with_logits(logits / temperature, shares) -
          at::binary_cross_entropy_with_logits(teacher_outputs, shares)) *
         (temperature * temperature);
}

}  // namespace

MultiLabelLoss::MultiLabelLoss(LossSpec spec, at::Device device)
    : spec_(std::move(spec)),
      class_weights_(row_or_one(spec_.criterion.class_weights, 1, device, at::kFloat)),
      positive_weights_(row_or_one(spec_.positive_weights, 1, device, at::kFloat) *
                        spec_.criterion.binary.value_or(BinaryOptions{}).positive_weight) {}

at::Tensor MultiLabelLoss::cell_losses(const at::Tensor& logits, const at::Tensor& targets) const {
  const at::Tensor of_positives = positive_weights_ * targets * at::log_sigmoid(logits);
  if (!spec_.asymmetric) return -(of_positives + (1 - targets) * at::log_sigmoid(-logits));
  const auto [gamma_negative, gamma_positive, clip] = *spec_.asymmetric;
  const at::Tensor yes = logits.sigmoid();
  const at::Tensor no = (1 - yes + clip).clamp(1e-8, 1);
  const at::Tensor doubt = (1 - at::lerp(no, yes, targets)).clamp_min(1e-12);
  const at::Tensor focus = doubt.pow(gamma_negative + (gamma_positive - gamma_negative) * targets);
  return -(of_positives + (1 - targets) * no.log()) * focus;
}

at::Tensor MultiLabelLoss::operator()(const at::Tensor& logits, const Targets& targets,
                                      const at::Tensor& teacher_logits) const {
  const CriterionOptions& options = spec_.criterion;
  const BinaryOptions binary = options.binary.value_or(BinaryOptions{});
  const at::Tensor all = logits.to(at::kFloat);
  const at::Tensor blended = blend(targets, [](const at::Tensor& tags) {
    return tags.to(at::kFloat).masked_fill_(tags < 0, NAN);
  });
  at::Tensor wanted = blended.nan_to_num() * (1 - options.smoothing) + options.smoothing / 2;
  if (binary.target_threshold) wanted.gt_(*binary.target_threshold);
  at::Tensor loss = mean_where(~blended.isnan(), cell_losses(all, wanted) * class_weights_);
  if (teacher_logits.defined()) {
    loss = at::lerp(loss, binary_distillation(all, teacher_logits, options.temperature),
                    options.teacher_share);
  }
  return binary.sum_classes ? loss * all.size(1) : loss;
}

RegressionCriterion::RegressionCriterion(LossSpec spec, const std::vector<double>& mean,
                                         const std::vector<double>& deviation, at::Device device)
    : spec_(std::move(spec)),
      target_weights_(row_or_one(spec_.criterion.class_weights, 1, device, at::kFloat)),
      mean_(row_or_one(mean, 0, device, at::kDouble)),
      deviation_(row_or_one(deviation, 1, device, at::kDouble)) {}

at::Tensor RegressionCriterion::against(const at::Tensor& outputs, const at::Tensor& values) const {
  TORCH_INTERNAL_ASSERT(outputs.sizes() == values.sizes());
  const at::Tensor wanted = ((values - mean_) / deviation_).to(at::kFloat).nan_to_num();
  at::Tensor losses;
  switch (spec_.regression) {
    case RegressionLoss::kMse: losses = (outputs - wanted).square(); break;
    case RegressionLoss::kL1: losses = (outputs - wanted).abs(); break;
    case RegressionLoss::kHuber:
      losses = at::huber_loss(outputs, wanted, at::Reduction::None, spec_.huber_delta);
      break;
  }
  return mean_where(~values.isnan(), losses * target_weights_);
}

at::Tensor RegressionCriterion::operator()(const at::Tensor& outputs, const Targets& targets,
                                           const at::Tensor& teacher_values) const {
  const at::Tensor all = outputs.to(at::kFloat);
  at::Tensor loss = against(all, blend(targets, std::identity{}));
  if (!teacher_values.defined()) return loss;
  return at::lerp(loss, against(all, teacher_values), spec_.criterion.teacher_share);
}

}  // namespace trainer
