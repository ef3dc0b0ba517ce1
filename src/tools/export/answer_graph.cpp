#include "tools/export/answer_graph.h"

#include "infer/kmeans.h"
#include "onnx/folding.h"
#include "onnx/preprocessing.h"
#include "onnx/translation.h"

namespace trainer {
namespace {

using onnx::node;
using onnx::Value;

Value declare_images(onnx::Graph& graph, const Specs& specs, bool with_preprocessing) {
  const InputSpec& input = specs.model.input;
  onnx::Dimensions sizes{"batch"};
  if (!with_preprocessing) {
    for (const int64_t size : input.shape()) sizes.emplace_back(size);
    return graph.input("images", at::kFloat, sizes);
  }
  if (input.frames > 0) sizes.emplace_back(input.frames);
  sizes.insert(sizes.end(), {"height", "width", kChannels});
  return onnx::preprocess(graph.input("images", at::kByte, sizes), specs.loader.eval,
                          input.normalization(), input.frames > 0);
}

// float32 must tell apart values that differ by a small part of a target's deviation.
at::ScalarType type_for(const OutputScale& scale) {
  for (size_t i = 0; i < scale.mean.size(); ++i) {
    if (std::abs(scale.mean[i]) > 1e4 * scale.deviation[i]) return at::kDouble;
  }
  return at::kFloat;
}

Value in_each_row(const char* reduction, const Value& rows) {
  return node(reduction, {rows}, {{"axes", onnx::Integers{1}}, {"keepdims", 0}});
}

Value place_of_largest(const Value& rows) { return node("ArgMax", {rows}, {{"axis", 1}}); }

Value confidence_of(const Value& logits, const Calibration& calibration) {
  Value scaled = logits / calibration.temperature.value_or(1);
  if (calibration.offsets.defined())
    scaled = scaled + logits.graph->constant(calibration.offsets.to(at::kFloat));
  return onnx::reshape(
      node("GatherElements", {node("Softmax", {scaled}), place_of_largest(logits)}, {{"axis", 1}}),
      {-1});
}

Value unknown_of(const Value& features, const Calibration& calibration) {
  onnx::Graph& graph = *features.graph;
  const Value lengths = node("ReduceL2", {features}, {{"axes", onnx::Integers{1}}});
  const Value cosines = node(
      "MatMul", {features / node("Max", {lengths, lengths.like(1e-12)}),
                 graph.constant(l2_normalize(calibration.centres.to(at::kFloat)).t(), "centres")});
  Value distance = in_each_row("ReduceMax", cosines) * -1 + 1;
  if (calibration.scales.defined())
    distance = distance / node("Gather", {graph.constant(calibration.scales.to(at::kFloat)),
                                          onnx::reshape(place_of_largest(cosines), {-1})});
  return onnx::compare("Greater", distance, distance.like(calibration.most_distance));
}

Value flagged_of(const Value& logits, int64_t classes, const OperatingPoint& point) {
  onnx::Graph& graph = *logits.graph;
  const at::Tensor all = at::arange(classes, at::kLong);
  const auto take = [&](const at::Tensor& columns) {
    return node("Gather", {logits, graph.constant(columns)}, {{"axis", 1}});
  };
  const Value odds =
      in_each_row("ReduceLogSumExp", take(all.masked_select(all != point.normal_class))) -
      take(all[point.normal_class]);
  return onnx::compare("GreaterOrEqual", odds, odds.like(point.threshold));
}

}  // namespace

ModelEnds write_answers(onnx::Graph& graph, const Specs& specs, const Predictor& predictor,
                        bool with_preprocessing) {
  const std::optional<Backbone> backbone = with_preprocessing ? predictor.backbone() : std::nullopt;
  const at::ScalarType type = type_for(specs.task.scale);
  int64_t width = 0;
  bool has_probabilities = false;
  // The logits, then any probabilities, and last any features.
  const auto forward = [&](const at::Tensor& images) {
    const HeadOutputs head = backbone ? backbone->run(images) : HeadOutputs{};
    std::vector outputs{backbone ? predictor.in_units(head.logits, type)
                                 : predictor.outputs(images, type)};
    width = outputs[0].size(1);
    const at::Tensor shares = predictor.task().probabilities(outputs[0]);
    has_probabilities = with_preprocessing && shares.defined();
    if (has_probabilities) outputs.push_back(shares);
    if (backbone) outputs.push_back(head.pre_logits);
    return outputs;
  };
  const Value images = declare_images(graph, specs, with_preprocessing);
  std::vector<Value> outputs;
  try {
    outputs =
        onnx::translate(forward, images, specs.model.input.shape(), predictor.model().state_dict());
  } catch (const InputError& error) {
    throw InputError(
        "this model cannot be written as ONNX: {}. `--format timm` exports its weights",
        error.what());
  }
  const Value& logits = outputs[0];
  if (has_probabilities) graph.output("probabilities", outputs[1], {"batch", width});
  graph.output("logits", logits, {"batch", width});
  const Calibration& calibration = predictor.calibration();
  if (with_preprocessing && calibration.temperature)
    graph.output("confidence", confidence_of(logits, calibration), {"batch"});
  if (backbone) graph.output("unknown", unknown_of(outputs.back(), calibration), {"batch"});
  if (with_preprocessing && calibration.operating_point)
    graph.output("flagged", flagged_of(logits, width, *calibration.operating_point), {"batch"});
  onnx::fold_batch_norms(graph);
  return {images, logits};
}

}  // namespace trainer
