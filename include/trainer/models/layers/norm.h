#pragma once

#include "trainer/models/layers/layer.h"

namespace trainer {

/// A norm without running statistics, and its scale and shift per channel.
class AffineNorm : public Layer {
 public:
  void reset_parameters() override;

 protected:
  explicit AffineNorm(int64_t channels);

  at::Tensor weight;
  at::Tensor bias;
};

/// Normalises over the last dimension.
class LayerNorm : public AffineNorm {
 public:
  LayerNorm(int64_t channels, double eps) : AffineNorm(channels), eps_(eps) {}
  at::Tensor forward(const at::Tensor& input) override;

 private:
  friend class TransformerBlock;

  double eps_;
};

/// Normalises over the channels of [N, C, H, W].
class LayerNorm2d : public LayerNorm {
 public:
  using LayerNorm::LayerNorm;
  at::Tensor forward(const at::Tensor& input) override;
};

class GroupNorm : public AffineNorm {
 public:
  GroupNorm(int64_t groups, int64_t channels) : AffineNorm(channels), groups_(groups) {}
  at::Tensor forward(const at::Tensor& input) override;

 private:
  int64_t groups_;
};

}  // namespace trainer
