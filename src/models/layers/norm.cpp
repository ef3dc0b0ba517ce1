#include "trainer/models/layers/norm.h"

#include "ops/layer_norm.h"
#include "trainer/models/layers/cost.h"
#include "trainer/models/layers/functions.h"

namespace trainer {

AffineNorm::AffineNorm(int64_t channels)
    : weight(register_parameter("weight", at::empty({channels}))),
      bias(register_parameter("bias", at::empty({channels}))) {}

void AffineNorm::reset_parameters() {
  weight.fill_(1);
  bias.zero_();
}

at::Tensor LayerNorm::forward(const at::Tensor& input) {
  return CostLedger::report(*this, 0, fast_layer_norm(input, weight, bias, eps_));
}

at::Tensor LayerNorm2d::forward(const at::Tensor& input) {
  return channels_first(LayerNorm::forward(channels_last(input)));
}

at::Tensor GroupNorm::forward(const at::Tensor& input) {
  return CostLedger::report(*this, 0, at::group_norm(input, groups_, weight, bias));
}

}  // namespace trainer
