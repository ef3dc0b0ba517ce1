#include "optim/loss_scaler.h"

namespace trainer {

LossScaler::LossScaler(bool enabled, at::Device device)
    : enabled_(enabled),
      scale_(at::full({}, enabled ? 65536.0 : 0.0, at::TensorOptions(device).dtype(at::kFloat))),
      clean_updates_(at::zeros({}, at::TensorOptions(device).dtype(at::kInt))) {}

at::Tensor LossScaler::scale(const at::Tensor& loss) const {
  return enabled_ ? loss * scale_ : loss;
}

void LossScaler::unscale(at::TensorList gradients) const {
  if (enabled_) at::_foreach_mul_(gradients, scale_.reciprocal());
}

void LossScaler::update(const at::Tensor& overflowed) {
  if (!enabled_) return;
  at::_amp_update_scale_(scale_, clean_updates_, overflowed, /*scale_growth_factor=*/2,
                         /*scale_backoff_factor=*/0.5, /*growth_interval=*/2000);
}

StateDict LossScaler::state() const {
  if (!enabled_) return {};
  return {{"scale", scale_}, {"growth_tracker", clean_updates_}};
}

}  // namespace trainer
