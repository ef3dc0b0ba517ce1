#include "trainer/optim/loss_scaler.h"

namespace trainer {

LossScaler::LossScaler(bool enabled, at::Device device) {
  if (!enabled) return;
  scale_ = at::full({}, 65536.0, at::TensorOptions(device).dtype(at::kFloat));
  clean_updates_ = at::zeros({}, at::TensorOptions(device).dtype(at::kInt));
}

at::Tensor LossScaler::scale(const at::Tensor& loss) const {
  return scale_.defined() ? loss * scale_ : loss;
}

void LossScaler::unscale(at::TensorList gradients) const {
  if (scale_.defined()) at::_foreach_mul_(gradients, scale_.reciprocal());
}

void LossScaler::update(const at::Tensor& overflowed) {
  if (!scale_.defined()) return;
  at::_amp_update_scale_(scale_, clean_updates_, overflowed, /*scale_growth_factor=*/2,
                         /*scale_backoff_factor=*/0.5, /*growth_interval=*/2000);
}

StateDict LossScaler::state() const {
  if (!scale_.defined()) return {};
  return {{"scale", scale_}, {"growth_tracker", clean_updates_}};
}

}  // namespace trainer
