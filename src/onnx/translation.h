#pragma once

#include "onnx/graph.h"
#include "onnx/tape.h"
#include "trainer/device/state_dict.h"

namespace trainer::onnx {

/// Adds to the graph of `images` the nodes that compute `forward`, for a batch of any size.
/// `sample` is one image's shape, and `weights` give their names to the constants. Throws
/// InputError, which names an operator that cannot be written.
std::vector<Value> translate(const Forward& forward, const Value& images, at::IntArrayRef sample,
                             const StateDict& weights);

}  // namespace trainer::onnx
