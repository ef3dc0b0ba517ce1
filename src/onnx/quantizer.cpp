#include "onnx/quantizer.h"

#include "core/system.h"
#include "onnx/session.h"

namespace trainer::onnx {
namespace {

// With all eight bits, the sums of a processor without VNNI can saturate. Those of a depthwise
// convolution are wider.
constexpr double kLargestWeight = 63;
constexpr double kLargestDepthwiseWeight = 127;

bool is_product(const Node& one) { return one.op == "MatMul" || one.op == "Gemm"; }

Value stored_by_channel(Graph& graph, const at::Tensor& levels, const at::Tensor& scales,
                        int64_t axis) {
  Value value = node("DequantizeLinear",
                     {graph.constant(levels), graph.constant(scales),
                      graph.constant(at::zeros_like(scales, levels.scalar_type()))},
                     {{"axis", axis}});
  value.type = at::kFloat;
  return value;
}

// A weight whose outputs come first, in levels of each output's own scale.
struct RoundedWeight {
  RoundedWeight(const at::Tensor& weight, double largest,
                const at::Tensor& least_scales = at::zeros(1))
      : scales(
            at::maximum(weight.flatten(1).abs().amax(1) / largest, least_scales).clamp_min(1e-12)) {
    const at::Tensor exact = weight.flatten(1) / scales.unsqueeze(1);
    levels = exact.round().to(at::kChar).reshape(weight.sizes());
    errors = ((exact.round() - exact) * scales.unsqueeze(1)).reshape(weight.sizes());
  }

  at::Tensor scales;
  at::Tensor levels;
  at::Tensor errors;
};

// What a convolution with this weight gives for a map that has these values everywhere.
at::Tensor response_to(const at::Tensor& values, const at::Tensor& weight) {
  const at::Tensor groups = values.view({-1, 1, weight.size(1)});
  return (weight.flatten(2).sum(2).unflatten(0, {groups.size(0), -1}) * groups).sum(2).flatten();
}

}  // namespace

Quantizer::Levels Quantizer::Levels::between(double low, double high) {
  const double least = std::min(0.0, low);
  const double scale = std::max(std::max(0.0, high) - least, 1e-12) / 255;
  return {scale, std::round(-least / scale)};
}

// One picture in ten may be clipped, so that a single one does not coarsen all steps.
Quantizer::Levels Quantizer::Levels::of(const Channels& map, const at::Tensor& divisors) {
  return between((map.lows / divisors).amin(1).quantile(0.1).item<double>(),
                 (map.highs / divisors).amax(1).quantile(0.9).item<double>());
}

Value Quantizer::Levels::round(const Value& x) const {
  const Value step = x.like(scale);
  const Value origin = x.graph->constant(at::scalar_tensor(zero, at::kByte));
  return node("DequantizeLinear", {node("QuantizeLinear", {x, step, origin}), step, origin});
}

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

const Node* Quantizer::only_taker(const std::string& name) const {
  const auto found = takers_.find(name);
  return found == takers_.end() || found->second.size() != 1 ? nullptr : &nodes_[found->second[0]];
}

std::string Quantizer::after_clipping(const std::string& name) const {
  const Node* next = only_taker(name);
  return next != nullptr && (next->op == "Relu" || next->op == "Clip") ? next->result : name;
}

void Quantizer::measure(const Graph& graph, const Value& images, const at::Tensor& inputs) {
  const std::set<std::string> all(layers_.begin(), layers_.end());
  for (const Node& one : nodes_) {
    const bool is_layer = all.contains(one.result);
    if (is_layer) (is_product(one) ? vectors_ : maps_).try_emplace(one.inputs[0].name);
    const auto is_measured = [&](const Value& input) { return maps_.contains(input.name); };
    if ((is_layer && one.op == "Conv") ||
        (one.op == "Add" && std::ranges::all_of(one.inputs, is_measured)))
      maps_.try_emplace(after_clipping(one.result));
    if (one.op == "MaxPool" && is_measured(one.inputs[0])) maps_.try_emplace(one.result);
  }
  std::vector<Value> results;
  for (const Node& one : nodes_) {
    if (maps_.contains(one.result) || vectors_.contains(one.result))
      results.push_back({nullptr, one.result});
  }
  const Session session = Session::of_bytes(graph.part(images, results), usable_cores());
  const auto add = [&](Channels& seen, const at::Tensor& value, int64_t axis) {
    const at::Tensor rows = value.movedim(axis, 0).flatten(1);
    if (!seen.means.defined())
      seen = {at::empty({0, rows.size(0)}), at::empty({0, rows.size(0)}), at::zeros(rows.size(0))};
    seen = {at::vstack({seen.lows, rows.amin(1)}), at::vstack({seen.highs, rows.amax(1)}),
            seen.means + rows.mean(1) / inputs.size(0)};
  };
  for (const at::Tensor& input : inputs.split(1)) {
    Session::Outputs values = session.run(input);
    values[images.name] = input;
    for (auto& [name, seen] : maps_) add(seen, values.at(name), 1);
    for (auto& [name, seen] : vectors_) add(seen, values.at(name), -1);
  }
}

// A runtime stays in int8 through a convolution, a sum or a pool only if its result is rounded too.
std::map<std::string, Quantizer::Levels> Quantizer::rounded_results(
    const std::set<std::string>& chosen) const {
  std::map<std::string, Levels> rounded;
  for (const Node& one : nodes_) {
    const auto is_rounded = [&](const Value& input) { return rounded.contains(input.name); };
    if ((one.op == "Conv" && chosen.contains(one.result)) ||
        (one.op == "Add" && std::ranges::all_of(one.inputs, is_rounded))) {
      const std::string result = after_clipping(one.result);
      Channels seen = maps_.at(result);
      // HardSwish is 0 below -3, so a level or so beyond that will do.
      if (const Node* next = only_taker(result); next != nullptr && next->op == "HardSwish")
        seen.lows = seen.lows.clamp_min(-3 - Levels::of(seen).scale);
      rounded[result] = Levels::of(seen);
    } else if (one.op == "MaxPool" && is_rounded(one.inputs[0])) {
      rounded[one.result] = rounded[one.inputs[0].name];
    }
  }
  return rounded;
}

Value Quantizer::convolution(Graph& graph, const Node& one, const Levels* given) const {
  Value input = one.inputs[0];
  const Channels& seen = maps_.at(input.name);
  at::Tensor weight = graph.tensor_of(one.inputs[1]);
  const bool is_depthwise = weight.size(1) == 1 && weight.size(0) == seen.means.size(0);
  // Each channel of a depthwise weight has its own scale, which can as well hold the input's.
  at::Tensor divisors = at::ones(1);
  if (is_depthwise && given == nullptr) {
    const at::Tensor sizes = seen.magnitudes();
    divisors = sizes.clamp_min(0.02 * sizes.max().item<double>() + 1e-12);
    Integers by_channel(weight.dim() - 1, 1);
    by_channel[0] = -1;
    input = input * graph.constant(divisors.reciprocal().view(by_channel));
    weight = weight * divisors.view(by_channel).unsqueeze(1);
  }
  const Levels levels = given != nullptr ? *given : Levels::of(seen, divisors);
  at::Tensor bias =
      one.inputs.size() > 2 ? graph.tensor_of(one.inputs[2]) : at::zeros(weight.size(0));
  // The bias must fit into an int32.
  const RoundedWeight rounded(weight, is_depthwise ? kLargestDepthwiseWeight : kLargestWeight,
                              bias.abs() / (levels.scale * 1e9));
  // Inputs are seldom centred, so most of what the rounded weights get wrong is a constant.
  bias = bias - response_to(seen.means / divisors, rounded.errors);
  const at::Tensor steps = rounded.scales * levels.scale;
  return node("Conv",
              {given != nullptr ? input : levels.round(input),
               stored_by_channel(graph, rounded.levels, rounded.scales, 0),
               stored_by_channel(graph, (bias / steps).round().to(at::kInt), steps, 0)},
              one.attributes);
}

// A few channels of a transformer are far larger than the rest. As in SmoothQuant, the weights take
// over half of that difference.
Value Quantizer::product(Graph& graph, const Node& one) const {
  const Channels& seen = vectors_.at(one.inputs[0].name);
  const at::Tensor given = graph.tensor_of(one.inputs[1]);
  const at::Tensor weight = one.op == "Gemm" ? given.t() : given;
  const at::Tensor sizes = seen.magnitudes();
  const at::Tensor smoothing = (sizes.clamp_min(1e-3 * sizes.max().item<double>() + 1e-12) /
                                weight.abs().amax(1).clamp_min(1e-6))
                                   .sqrt();
  const Levels levels = Levels::between((seen.lows / smoothing).min().item<double>(),
                                        (seen.highs / smoothing).max().item<double>());
  const RoundedWeight rounded(weight.t() * smoothing, kLargestWeight);
  const Value input = levels.round(one.inputs[0] * graph.constant(smoothing.reciprocal()));
  const Value result =
      node("MatMul", {input, stored_by_channel(graph, rounded.levels.t(), rounded.scales, 1)});
  return one.inputs.size() > 2 ? result + one.inputs[2] : result;
}

void Quantizer::apply(Graph& graph, const std::set<std::string>& chosen) const {
  const std::map<std::string, Levels> rounded = rounded_results(chosen);
  const auto levels_of = [&](const std::string& name) {
    const auto found = rounded.find(name);
    return found == rounded.end() ? nullptr : &found->second;
  };
  graph.rewrite([&](const Node& one) -> std::optional<Value> {
    const Levels* levels = levels_of(one.result);
    const bool is_chosen = chosen.contains(one.result);
    if (is_chosen && is_product(one)) return product(graph, one);
    if (!is_chosen && levels == nullptr) return std::nullopt;
    const Value result = is_chosen ? convolution(graph, one, levels_of(one.inputs[0].name))
                                   : node(one.op, one.inputs, one.attributes);
    return levels != nullptr ? levels->round(result) : result;
  });
}

}  // namespace trainer::onnx
