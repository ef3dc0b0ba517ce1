#include "trainer/models/layers/squeeze_excite.h"

#include "models/layers/fusion.h"
#include "ops/squeeze_excite.h"

namespace trainer {

at::Tensor ChannelGate::forward(const at::Tensor& input) {
  return squeeze_excite(input,
                        [this](const at::Tensor& means) { return Sequential::forward(means); });
}

Fusable ChannelGate::fusable() { return {.gate = &layers()}; }

SqueezeExcite::SqueezeExcite(int64_t channels, int64_t hidden,
                             const SqueezeExciteOptions& options) {
  append_as<Conv2d>(options.reduce_name, channels, hidden, ConvOptions{.bias = true});
  append_as<Activate>("act", options.activation);
  append_as<Conv2d>(options.expand_name, hidden, channels, ConvOptions{.bias = true});
  append_as<Activate>("gate", options.gate);
}

}  // namespace trainer
