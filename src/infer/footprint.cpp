#include "infer/footprint.h"

#include <spdlog/spdlog.h>

#include "core/error.h"
#include "models/probe_blend.h"
#include "onnx/folding.h"
#include "onnx/session.h"
#include "onnx/translation.h"

namespace trainer {

Footprint footprint_of(Classifier& model, at::IntArrayRef sample) {
  model.eval();
  onnx::Graph graph;
  onnx::Dimensions sizes{1};
  sizes.insert(sizes.end(), sample.begin(), sample.end());
  const onnx::Value images = graph.input("images", at::kFloat, sizes);
  Footprint footprint;
  try {
    const auto forward = [&](const at::Tensor& some) { return std::vector{answer(model, some)}; };
    const onnx::Value logits = onnx::translate(forward, images, sample, {})[0];
    onnx::fold_batch_norms(graph);
    const std::string bytes = graph.part(images, {logits});
    footprint.megabytes = static_cast<double>(bytes.size()) / 1e6;
    footprint.milliseconds =
        onnx::Session::of_bytes(bytes, 1).milliseconds(at::ones(sample).unsqueeze(0));
  } catch (const Error& error) {
    spdlog::warn("the model is not timed: {}", error.what());
  }
  return footprint;
}

}  // namespace trainer
