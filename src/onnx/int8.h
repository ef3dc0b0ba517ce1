#pragma once

#include "onnx/graph.h"

namespace trainer::onnx {

struct Int8Layers {
  size_t quantised;
  size_t all;
};

/// Quantises as many of the layers between `images` and `logits` as leave the outputs for these
/// inputs, [N, ...], nearly as they are. Each class's output counts against the others' if
/// `are_relative`.
Int8Layers make_int8(Graph& graph, const Value& images, const Value& logits,
                     const at::Tensor& inputs, bool are_relative);

}  // namespace trainer::onnx
