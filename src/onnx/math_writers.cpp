// Arithmetic, activations and reductions.

#include <numbers>

#include "onnx/call.h"

namespace trainer::onnx {
namespace {

Value gelu_of(const Call& call) {
  const Value x = call.value("self");
  const Value curve =
      call.plain("approximate").toStringRef() == "tanh"
          ? node("Tanh", {(x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi)})
          : node("Erf", {x / std::numbers::sqrt2});
  return x * (curve + 1) * 0.5;
}

Value clamp_of(const Call& call) {
  Value x = call.value("self");
  if (call.has("min")) x = node("Max", {x, call.value("min")});
  return call.has("max") ? node("Min", {x, call.value("max")}) : x;
}

Value reduced(const Call& call, const std::string& op) {
  call.require(call.has("dim") && !call.integers("dim").empty(), "over the whole batch");
  Integers axes = call.integers("dim");
  for (int64_t& dim : axes) dim = call.axis(dim);
  std::ranges::sort(axes);
  const Value self = call.value("self");
  const int64_t keeps = call.flag("keepdim") ? 1 : 0;
  // OpenCV and most accelerators support GlobalAveragePool better than ReduceMean.
  if (op == "ReduceMean" && axes == Integers{2, 3} && call.sizes("self").size() == 4) {
    const Value pooled = node("GlobalAveragePool", {self});
    return keeps != 0 ? pooled : node("Flatten", {pooled});
  }
  if (op == "ReduceSum")
    return node(op, {self, call.graph().integers(axes)}, {{"keepdims", keeps}});
  return node(op, {self}, {{"axes", axes}, {"keepdims", keeps}});
}

}  // namespace

Writers math_writers() {
  Writers writers;
  const auto add = [&](const char* op, const std::function<Value(const Call&)>& write) {
    writers[op] = [write](const Call& call) { return std::vector{write(call)}; };
  };
  const std::map<const char*, const char*> unary{
      {"relu", "Relu"}, {"sigmoid", "Sigmoid"}, {"hardswish", "HardSwish"},
      {"tanh", "Tanh"}, {"sqrt", "Sqrt"},       {"exp", "Exp"},
      {"neg", "Neg"},   {"abs", "Abs"}};
  for (const auto& [op, own] : unary)
    add(op, [own](const Call& c) { return node(own, {c.value("self")}); });
  add("silu", [](const Call& c) { return c.value("self") * node("Sigmoid", {c.value("self")}); });
  add("hardsigmoid",
      [](const Call& c) { return node("HardSigmoid", {c.value("self")}, {{"alpha", 1.0F / 6}}); });
  add("hardtanh", [](const Call& c) {
    return clip(c.value("self"), c.number("min_val"), c.number("max_val"));
  });
  add("leaky_relu", [](const Call& c) {
    return node("LeakyRelu", {c.value("self")},
                {{"alpha", static_cast<float>(c.number("negative_slope"))}});
  });
  add("gelu", gelu_of);
  add("clamp", clamp_of);
  add("softmax", [](const Call& c) {
    return node("Softmax", {c.value("self")}, {{"axis", c.integer("dim")}});
  });

  add("add", [](const Call& c) { return c.value("self") + c.value("other") * c.number("alpha"); });
  add("sub", [](const Call& c) { return c.value("self") - c.value("other") * c.number("alpha"); });
  add("rsub", [](const Call& c) { return c.value("other") - c.value("self") * c.number("alpha"); });
  add("mul", [](const Call& c) { return c.value("self") * c.value("other"); });
  add("div", [](const Call& c) {
    c.require(!c.has("rounding_mode"), "with rounding");
    return c.value("self") / c.value("other");
  });
  add("pow", [](const Call& c) { return node("Pow", {c.value("self"), c.value("exponent")}); });
  add("addcmul", [](const Call& c) {
    return c.value("self") + c.value("tensor1") * c.value("tensor2") * c.number("value");
  });
  add("lerp", [](const Call& c) {
    return c.value("self") + (c.value("end") - c.value("self")) * c.value("weight");
  });
  add("matmul", [](const Call& c) { return node("MatMul", {c.value("self"), c.value("other")}); });

  add("mean", [](const Call& c) { return reduced(c, "ReduceMean"); });
  add("sum", [](const Call& c) { return reduced(c, "ReduceSum"); });
  for (const char* op : {"max", "amax"})
    add(op, [](const Call& c) { return reduced(c, "ReduceMax"); });
  add("linalg_vector_norm", [](const Call& c) {
    c.require(c.number("ord") == 2, "of another order than 2");
    return reduced(c, "ReduceL2");
  });
  return writers;
}

}  // namespace trainer::onnx
