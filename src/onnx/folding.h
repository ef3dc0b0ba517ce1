#pragma once

#include "onnx/graph.h"

namespace trainer::onnx {

/// Takes each BatchNorm that follows a convolution into that one's weights.
void fold_batch_norms(Graph& graph);

}  // namespace trainer::onnx
