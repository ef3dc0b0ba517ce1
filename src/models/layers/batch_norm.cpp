#include "trainer/models/layers/batch_norm.h"

#include "core/error.h"
#include "models/layers/fusion.h"
#include "ops/batch_norm.h"
#include "trainer/models/layers/cost.h"

namespace trainer {

BatchNorm::BatchNorm(int64_t channels, Activation activation)
    : activation_(activation),
      weight_(register_parameter("weight", at::empty({channels}))),
      bias_(register_parameter("bias", at::empty({channels}))),
      running_{register_buffer("running_mean", at::zeros({channels})),
               register_buffer("running_var", at::ones({channels}))},
      batches_(register_buffer("num_batches_tracked", at::zeros({}, at::kLong))) {}

at::Tensor BatchNorm::forward_with(const at::Tensor& input, Activation activation) {
  if (later_parts_.empty() || !is_training())
    return CostLedger::report(*this, 0, normalize(input, activation));
  std::vector<at::Tensor> parts = input.chunk(std::ssize(later_parts_) + 1);
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i] = (i == 0 ? this : later_parts_[i - 1])->normalize(parts[i], activation);
  return at::cat(parts);
}

at::Tensor BatchNorm::forward_adding(const at::Tensor& input, const at::Tensor& residual,
                                     Activation after) {
  if (activation_ != Activation::kNone || !later_parts_.empty())
    return Layer::forward_adding(input, residual, after);
  return CostLedger::report(*this, 0, normalize(input, after, residual));
}

at::Tensor BatchNorm::normalize(const at::Tensor& input, Activation after,
                                const at::Tensor& residual) {
  const bool learns = is_training() && !frozen();
  const bool synchronised = learns && group_.size() > 1;
  if (learns && !synchronised && input.numel() == input.size(1)) {
    throw InputError(
        "BatchNorm cannot train on one value per channel; raise "
        "data_loader.batch_size or augmentation.img_size");
  }
  const NormState state{weight_,           bias_, running_.mean, running_.variance, learns,
                        running_.momentum, eps_};
  if (uses_batch_norm_kernels(input, after, residual)) {
    NormExtras extras{.batches = batches_};
    if (synchronised)
      extras.gather = [group = group_](const at::Tensor& own) { return group.gather(own); };
    return run_batch_norm_kernels(input, state, after, residual, extras);
  }
  if (learns) batches_.add_(1);
  if (!synchronised) return batch_norm_act_reference(input, state, after, residual);
  const at::Tensor output = sync_batch_norm(input, weight_, bias_, running_, eps_, group_);
  return activate(residual.defined() ? output + residual : output, after);
}

Fusable BatchNorm::fusable() {
  if (is_training()) return {};
  const auto fold = [this](const at::Tensor& weight, const at::Tensor& bias) {
    const at::Tensor scale = weight_ / (running_.variance + eps_).sqrt();
    const at::Tensor offset = bias.defined() ? bias - running_.mean : -running_.mean;
    return std::pair{weight * scale.view({-1, 1, 1, 1}), bias_ + offset * scale};
  };
  return {.fold = fold, .folds_into = 4, .activation = activation_};
}

void BatchNorm::reset_parameters() {
  weight_.fill_(1);
  bias_.zero_();
}

void BatchNorm::apply_overrides(const BatchNormOverrides& overrides) {
  running_.momentum = overrides.momentum.value_or(running_.momentum);
  eps_ = overrides.eps.value_or(eps_);
  group_ = overrides.group.value_or(group_);
}

void BatchNorm::split(int parts) {
  const auto others = add<Sequential>("aux_bn");
  for (int part = 1; part < parts; ++part) {
    auto& other = others->append<BatchNorm>(weight_.numel());
    other.apply_overrides({running_.momentum, eps_, group_});
    other.ends_branch_ = ends_branch_;
    later_parts_.push_back(&other);
  }
}

void BatchNorm::zero_if_branch_end() const {
  if (ends_branch_) weight_.zero_();
}

}  // namespace trainer
