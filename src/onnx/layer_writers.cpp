// Convolutions, linear layers, norms, pools and attention.

#include "onnx/call.h"

namespace trainer::onnx {
namespace {

// Returns ONNX's pads, which are the same at both ends of each axis.
Integers pads_of(const Call& call, size_t sides) {
  const Integers padding = call.integers("padding", sides);
  Integers pads = padding;
  pads.insert(pads.end(), padding.begin(), padding.end());
  return pads;
}

Attributes epsilon_of(const Call& call) {
  return {{"epsilon", static_cast<float>(call.number("eps"))}};
}

// A norm's weight or bias, or what does nothing in its place.
Value affine_part(const Call& call, const std::string& name, const Integers& sizes) {
  if (call.has(name)) return call.value(name);
  return call.graph().constant(name == "weight" ? at::ones(sizes) : at::zeros(sizes));
}

std::vector<Value> write_convolution(const Call& call) {
  call.require(!call.flag("transposed"), "transposed");
  const Integers weight = call.sizes("weight");
  const size_t sides = weight.size() - 2;
  std::vector inputs{call.value("input"), call.value("weight")};
  if (call.has("bias")) inputs.push_back(call.value("bias"));
  return {node("Conv", inputs,
               {{"kernel_shape", Integers(weight.begin() + 2, weight.end())},
                {"strides", call.integers("stride", sides)},
                {"pads", pads_of(call, sides)},
                {"dilations", call.integers("dilation", sides)},
                {"group", call.integer("groups")}})};
}

std::vector<Value> write_linear(const Call& call) {
  const Value input = call.value("input");
  if (call.sizes("input").size() == 2 && call.has("bias"))
    return {node("Gemm", {input, call.value("weight"), call.value("bias")}, {{"transB", 1}})};
  const Value product = node("MatMul", {input, call.transposed("weight", {1, 0})});
  return {call.has("bias") ? product + call.value("bias") : product};
}

std::vector<Value> write_batch_norm(const Call& call) {
  call.require(!call.flag("training"), "with the batch's own statistics");
  const Integers channels{call.sizes("input").at(1)};
  return {node(
      "BatchNormalization",
      {call.value("input"), affine_part(call, "weight", channels),
       affine_part(call, "bias", channels), call.value("running_mean"), call.value("running_var")},
      epsilon_of(call))};
}

std::vector<Value> write_layer_norm(const Call& call) {
  const Integers sizes = call.integers("normalized_shape");
  Attributes attributes = epsilon_of(call);
  attributes["axis"] = -std::ssize(sizes);
  return {node(
      "LayerNormalization",
      {call.value("input"), affine_part(call, "weight", sizes), affine_part(call, "bias", sizes)},
      attributes)};
}

// Opset 17 has no GroupNorm, but each group can pass for one channel.
std::vector<Value> write_group_norm(const Call& call) {
  const Integers sizes = call.sizes("input");
  const int64_t groups = call.integer("num_groups");
  const int64_t values = c10::multiply_integers(sizes.begin() + 1, sizes.end());
  Graph& graph = call.graph();
  const Value normalized =
      node("InstanceNormalization",
           {reshape(call.value("input"), {-1, groups, values / groups}),
            graph.constant(at::ones(groups)), graph.constant(at::zeros(groups))},
           epsilon_of(call));
  Integers by_channel(sizes.size() - 1, 1);
  by_channel[0] = sizes[1];
  return {reshape(normalized, sizes) *
              reshape(affine_part(call, "weight", {sizes[1]}), by_channel) +
          reshape(affine_part(call, "bias", {sizes[1]}), by_channel)};
}

Attributes window_of(const Call& call) {
  const Integers kernel = call.integers("kernel_size", 2);
  const Integers stride = call.integers("stride", 2);
  return {{"kernel_shape", kernel},
          {"strides", stride.empty() ? kernel : stride},
          {"pads", pads_of(call, 2)},
          {"ceil_mode", call.flag("ceil_mode") ? 1 : 0}};
}

std::vector<Value> write_max_pool(const Call& call) {
  call.require(call.integers("dilation", 2) == Integers{1, 1}, "with dilation");
  return {node("MaxPool", {call.value("self")}, window_of(call))};
}

std::vector<Value> write_average_pool(const Call& call) {
  call.require(!call.has("divisor_override"), "with its own divisor");
  Attributes attributes = window_of(call);
  attributes["count_include_pad"] = call.flag("count_include_pad") ? 1 : 0;
  return {node("AveragePool", {call.value("self")}, attributes)};
}

std::vector<Value> write_adaptive_pool(const Call& call) {
  call.require(call.integers("output_size", 2) == Integers{1, 1}, "for more than one value");
  return {node("GlobalAveragePool", {call.value("self")})};
}

std::vector<Value> write_attention(const Call& call) {
  const Integers sizes = call.sizes("query");
  call.require(sizes.size() == 4 && !call.flag("is_causal") && !call.flag("enable_gqa") &&
                   call.number("dropout_p") == 0,
               "for more than plain attention");
  const double scale = call.has("scale") ? call.number("scale") : 1 / std::sqrt(sizes[3]);
  Value scores =
      node("MatMul", {call.value("query") * scale, call.transposed("key", {0, 1, 3, 2})});
  if (call.has("attn_mask")) {
    call.require(call.type("attn_mask") != at::kBool, "with a mask of booleans");
    scores = scores + call.value("attn_mask");
  }
  return {node("MatMul", {node("Softmax", {scores}), call.value("value")})};
}

}  // namespace

Writers layer_writers() {
  return {{"convolution", write_convolution},
          {"linear", write_linear},
          {"batch_norm", write_batch_norm},
          {"layer_norm", write_layer_norm},
          {"group_norm", write_group_norm},
          {"max_pool2d", write_max_pool},
          {"avg_pool2d", write_average_pool},
          {"adaptive_avg_pool2d", write_adaptive_pool},
          {"scaled_dot_product_attention", write_attention}};
}

}  // namespace trainer::onnx
