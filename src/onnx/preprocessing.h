#pragma once

#include "onnx/graph.h"
#include "trainer/augment/transform.h"
#include "trainer/data/batch.h"

namespace trainer::onnx {

/// From uint8 RGB pictures of any size, [N, H, W, 3] or for `video` [N, T, H, W, 3], to the model's
/// input, as the transform's first view and the normalisation give it.
Value preprocess(const Value& pictures, const EvalTransform& transform,
                 const Normalization& normalization, bool video);

}  // namespace trainer::onnx
