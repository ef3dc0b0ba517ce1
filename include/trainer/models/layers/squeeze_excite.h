#pragma once

#include "trainer/models/layers/conv.h"
#include "trainer/models/layers/functions.h"

namespace trainer {

/// Multiplies each channel by what its layers make of all channels' means.
class ChannelGate : public Sequential {
 public:
  at::Tensor forward(const at::Tensor& input) override;
  Fusable fusable() override;
};

struct SqueezeExciteOptions {
  const char* reduce_name = "fc1";
  const char* expand_name = "fc2";
  Activation activation = Activation::kRelu;
  Activation gate = Activation::kSigmoid;
};

class SqueezeExcite : public ChannelGate {
 public:
  SqueezeExcite(int64_t channels, int64_t hidden, const SqueezeExciteOptions& options = {});
};

}  // namespace trainer
