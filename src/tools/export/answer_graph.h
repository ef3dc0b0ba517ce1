#pragma once

#include "infer/predictor.h"
#include "onnx/graph.h"
#include "resolve/specs.h"

namespace trainer {

/// Where the model itself begins and ends in a graph.
struct ModelEnds {
  onnx::Value images;
  onnx::Value logits;
};

/// Fills an empty graph with what the predictor computes. `with_preprocessing` makes it take uint8
/// pictures, and give all of `predict`'s answers. Throws InputError.
ModelEnds write_answers(onnx::Graph& graph, const Specs& specs, const Predictor& predictor,
                        bool with_preprocessing);

}  // namespace trainer
