#include "onnx/quantizer.h"

#include "core/system.h"
#include "onnx/session.h"

namespace trainer::onnx {
namespace {

// With all eight bits, the sums of a processor without VNNI can saturate.
constexpr double kLargestWeight = 63;

bool is_product(const Node& one) { return one.op == "MatMul" || one.op == "Gemm"; }

// A tensor's uint8 levels.
struct Levels {
  Levels(const at::Tensor& low, const at::Tensor& high) {
    const double least = std::min(0.0, low.min().item<double>());
    scale = std::max(std::max(0.0, high.max().item<double>()) - least, 1e-12) / 255;
    zero = std::round(-least / scale);
  }

  Value round(const Value& x) const {
    const Value step = x.like(scale);
    const Value origin = x.graph->constant(at::scalar_tensor(zero, at::kByte));
    return node("DequantizeLinear", {node("QuantizeLinear", {x, step, origin}), step, origin});
  }

  double scale;
  double zero;
};

Value stored_by_channel(Graph& graph, const at::Tensor& levels, const at::Tensor& scales,
                        int64_t axis) {
  Value value = node("DequantizeLinear",
                     {graph.constant(levels), graph.constant(scales),
                      graph.constant(at::zeros_like(scales, levels.scalar_type()))},
                     {{"axis", axis}});
  value.type = at::kFloat;
  return value;
}

// The weight, whose outputs lie along `axis`, and any bias, for an input with this step.
std::vector<Value> rounded_weights(Graph& graph, const at::Tensor& weight, int64_t axis,
                                   const at::Tensor& bias, double input_step) {
  at::Tensor scales = weight.movedim(axis, 0).flatten(1).abs().amax(1) / kLargestWeight;
  // The bias must fit into an int32.
  if (bias.defined()) scales = at::maximum(scales, bias.abs() / (input_step * 1e9));
  scales = scales.clamp_min(1e-12);
  const at::Tensor levels = (weight.movedim(axis, -1) / scales).round().movedim(-1, axis);
  std::vector values{stored_by_channel(graph, levels.to(at::kChar), scales, axis)};
  if (!bias.defined()) return values;
  const at::Tensor steps = scales * input_step;
  values.push_back(stored_by_channel(graph, (bias / steps).round().to(at::kInt), steps, 0));
  return values;
}

}  // namespace

Quantizer::Quantizer(const Graph& graph, const Value& images, const Value& logits,
                     const at::Tensor& inputs)
    : nodes_(graph.nodes_between(images, {logits})) {
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Node& one = nodes_[i];
    for (const Value& input : one.inputs) takers_[input.name].push_back(i);
    if ((one.op != "Conv" && !is_product(one)) || graph.tensor_of(one.inputs[0]).defined())
      continue;
    const bool has_weights =
        std::ranges::all_of(std::span(one.inputs).subspan(1),
                            [&](const Value& own) { return graph.tensor_of(own).defined(); });
    if (has_weights && (one.op == "Conv" || graph.tensor_of(one.inputs[1]).dim() == 2))
      layers_.push_back(one.result);
  }
  measure(graph, images, inputs);
}

std::string Quantizer::after_clipping(const std::string& name) const {
  const auto found = takers_.find(name);
  if (found == takers_.end() || found->second.size() != 1) return name;
  const Node& next = nodes_[found->second[0]];
  return next.op == "Relu" || next.op == "Clip" ? next.result : name;
}

void Quantizer::measure(const Graph& graph, const Value& images, const at::Tensor& inputs) {
  std::set<std::string> names;
  std::set<std::string> by_channel;
  const std::set<std::string> all(layers_.begin(), layers_.end());
  for (const Node& one : nodes_) {
    const bool is_layer = all.contains(one.result);
    if (is_layer) (is_product(one) ? by_channel : names).insert(one.inputs[0].name);
    const auto is_measured = [&](const Value& input) { return names.contains(input.name); };
    if ((is_layer && one.op == "Conv") ||
        (one.op == "Add" && std::ranges::all_of(one.inputs, is_measured)))
      names.insert(after_clipping(one.result));
    if (one.op == "MaxPool" && is_measured(one.inputs[0])) names.insert(one.result);
  }
  names.insert(by_channel.begin(), by_channel.end());
  std::vector<Value> results;
  for (const std::string& name : names) {
    if (name != images.name) results.push_back({nullptr, name});
  }
  const Session session = Session::of_bytes(graph.part(images, results), usable_cores());
  std::map<std::string, std::array<std::vector<at::Tensor>, 2>> extremes;
  for (const at::Tensor& input : inputs.split(1)) {
    Session::Outputs values = session.run(input);
    values[images.name] = input;
    for (const auto& [name, value] : values) {
      const at::Tensor rows =
          by_channel.contains(name) ? value.reshape({-1, value.size(-1)}) : value.reshape({-1, 1});
      extremes[name][0].push_back(rows.amin(0));
      extremes[name][1].push_back(rows.amax(0));
    }
  }
  for (const auto& [name, both] : extremes) {
    // One picture in ten may be clipped, so that a single one does not coarsen all steps.
    const double spared = by_channel.contains(name) ? 0 : 0.1;
    ranges_[name] = {at::stack(both[0]).quantile(spared, 0),
                     at::stack(both[1]).quantile(1 - spared, 0)};
  }
}

// A runtime stays in int8 through a convolution, a sum or a pool only if its result is rounded too.
std::map<std::string, Quantizer::Range> Quantizer::rounded_results(
    const std::set<std::string>& chosen) const {
  std::map<std::string, Range> rounded;
  for (const Node& one : nodes_) {
    const auto is_rounded = [&](const Value& input) { return rounded.contains(input.name); };
    if ((one.op == "Conv" && chosen.contains(one.result)) ||
        (one.op == "Add" && std::ranges::all_of(one.inputs, is_rounded))) {
      const std::string result = after_clipping(one.result);
      rounded[result] = ranges_.at(result);
    } else if (one.op == "MaxPool" && is_rounded(one.inputs[0])) {
      rounded[one.result] = rounded[one.inputs[0].name];
    }
  }
  return rounded;
}

Value Quantizer::convolution(Graph& graph, const Node& one, const Range& range, bool is_rounded) {
  const Levels levels(range.low, range.high);
  std::vector inputs = rounded_weights(
      graph, graph.tensor_of(one.inputs[1]), 0,
      one.inputs.size() > 2 ? graph.tensor_of(one.inputs[2]) : at::Tensor(), levels.scale);
  inputs.insert(inputs.begin(), is_rounded ? one.inputs[0] : levels.round(one.inputs[0]));
  return node("Conv", inputs, one.attributes);
}

// A few channels of a transformer are far larger than the rest. As in SmoothQuant, the weights take
// over half of that difference.
Value Quantizer::product(Graph& graph, const Node& one) const {
  const auto& [low, high] = ranges_.at(one.inputs[0].name);
  const at::Tensor given = graph.tensor_of(one.inputs[1]);
  const at::Tensor weight = one.op == "Gemm" ? given.t() : given;
  const at::Tensor sizes = at::maximum(-low, high);
  const at::Tensor smoothing = (sizes.clamp_min(1e-3 * sizes.max().item<double>() + 1e-12) /
                                weight.abs().amax(1).clamp_min(1e-6))
                                   .sqrt();
  const Levels levels(low / smoothing, high / smoothing);
  const Value input = levels.round(one.inputs[0] * graph.constant(smoothing.reciprocal()));
  const Value result = node(
      "MatMul",
      {input, rounded_weights(graph, weight * smoothing.unsqueeze(1), 1, {}, levels.scale)[0]});
  return one.inputs.size() > 2 ? result + one.inputs[2] : result;
}

void Quantizer::apply(Graph& graph, const std::set<std::string>& chosen) const {
  const std::map<std::string, Range> rounded = rounded_results(chosen);
  graph.rewrite([&](const Node& one) -> std::optional<Value> {
    const auto result_range = rounded.find(one.result);
    const bool is_chosen = chosen.contains(one.result);
    if (is_chosen && is_product(one)) return product(graph, one);
    if (!is_chosen && result_range == rounded.end()) return std::nullopt;
    const std::string& input = one.inputs[0].name;
    const bool is_rounded = rounded.contains(input);
    Value result =
        is_chosen ? convolution(graph, one, (is_rounded ? rounded : ranges_).at(input), is_rounded)
                  : node(one.op, one.inputs, one.attributes);
    if (result_range == rounded.end()) return result;
    return Levels(result_range->second.low, result_range->second.high).round(result);
  });
}

}  // namespace trainer::onnx
