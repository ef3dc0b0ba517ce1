#pragma once

#include "trainer/models/classifier.h"

namespace trainer {

struct LayerProfile {
  std::string name;
  /// The output's shape for one sample.
  std::vector<int64_t> output;
  /// Counts the layer's own parameters, not its children's.
  int64_t parameters = 0;
  /// The multiply-accumulates of convolutions and matrix products for one sample.
  int64_t macs = 0;
};

/// The layers that have parameters or MACs, for a sample of this shape. Computes nothing, so the
/// weights may be undefined.
std::vector<LayerProfile> profile_layers(Classifier& model, at::IntArrayRef sample);
int64_t count_macs(Classifier& model, at::IntArrayRef sample);

}  // namespace trainer
