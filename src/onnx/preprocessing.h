#pragma once

#include "augment/transform.h"
#include "media/input_spec.h"
#include "onnx/graph.h"

namespace trainer::onnx {

/// Maps uint8 RGB pictures of any size, [N, H, W, 3] or for `video` [N, T, H, W, 3], to the model's
/// input, as the transform's first view and the normalisation give it.
Value preprocess(const Value& pictures, const EvalTransform& transform,
                 const Normalization& normalization, bool video);

}  // namespace trainer::onnx
