#pragma once

#include "trainer/device/state_dict.h"

namespace trainer {

/// Keeps float16 gradients in range as PyTorch's GradScaler does: the scale halves after an
/// overflow and doubles after 2000 clean updates. When disabled, it does nothing.
class LossScaler {
 public:
  LossScaler(bool enabled, at::Device device);

  at::Tensor scale(const at::Tensor& loss) const;
  /// What the next loss is multiplied by, on the device. 0 when disabled.
  const at::Tensor& factor() const { return scale_; }
  void unscale(at::TensorList gradients) const;
  /// `overflowed` is a float32 scalar on the device, 1 or 0.
  void update(const at::Tensor& overflowed);

  /// Returns the live state tensors, not copies; empty when disabled.
  StateDict state() const;

 private:
  bool enabled_;
  at::Tensor scale_;
  at::Tensor clean_updates_;
};

}  // namespace trainer
