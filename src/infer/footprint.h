#pragma once

#include "trainer/models/classifier.h"

namespace trainer {

/// What a model costs where it is deployed.
struct Footprint {
  /// For one sample in ONNX Runtime on one thread. NaN if it cannot run there.
  double milliseconds = NAN;
  double megabytes = NAN;
};

/// `model` must be on the CPU, and `sample` is the shape of one input.
Footprint footprint_of(Classifier& model, at::IntArrayRef sample);

}  // namespace trainer
