#pragma once

#include <ATen/ATen.h>

#include <map>
#include <variant>

#include "core/files.h"
#include "core/json.h"

namespace trainer::onnx {

class Graph;

/// A tensor in a graph.
struct Value {
  Graph* graph = nullptr;
  std::string name{};
  at::ScalarType type = at::kFloat;

  /// Makes a scalar constant of this value's type.
  Value like(double number) const;
  Value to(at::ScalarType other) const;
};

using Integers = std::vector<int64_t>;
using Attributes = std::map<std::string, std::variant<int64_t, float, Integers>>;
/// A size, or the name of a free one.
using Dimensions = std::vector<std::variant<int64_t, std::string>>;

/// Adds a node to its inputs' graph. Its result has the type of the first.
Value node(const std::string& op, const std::vector<Value>& inputs,
           const Attributes& attributes = {});

inline Value operator+(const Value& a, const Value& b) { return node("Add", {a, b}); }
inline Value operator-(const Value& a, const Value& b) { return node("Sub", {a, b}); }
inline Value operator*(const Value& a, const Value& b) { return node("Mul", {a, b}); }
inline Value operator/(const Value& a, const Value& b) { return node("Div", {a, b}); }
inline Value operator+(const Value& a, double b) { return b == 0 ? a : a + a.like(b); }
inline Value operator*(const Value& a, double b) { return b == 1 ? a : a * a.like(b); }
inline Value operator/(const Value& a, double b) { return a / a.like(b); }

Value reshape(const Value& value, const Integers& sizes);
Value transpose(const Value& value, const Integers& order);
Value clip(const Value& value, double low, double high);
Value where(const Value& condition, const Value& chosen, const Value& otherwise);

/// An ONNX model of opset 17.
class Graph {
 public:
  /// Protobuf's limit is 2 GiB for the whole file.
  static constexpr size_t kMaxInlineBytes = 2'000'000'000;

  Value input(const std::string& name, at::ScalarType type, const Dimensions& sizes);
  void output(const std::string& name, const Value& value, const Dimensions& sizes);
  /// Adds an initializer, which gets `name` unless that is taken.
  Value constant(const at::Tensor& tensor, std::string name = "");
  Value integers(const Integers& values) { return constant(at::tensor(values, at::kLong)); }

  /// Each entry of `metadata` becomes a property: text as it is, and anything else as JSON. If the
  /// constants are more than `most_inline_bytes`, the large ones go into `file`.data.
  void write(const fs::path& file, const Json& metadata,
             size_t most_inline_bytes = kMaxInlineBytes) const;

 private:
  friend Value node(const std::string&, const std::vector<Value>&, const Attributes&);

  void add_node(const std::string& op, const std::vector<Value>& inputs,
                const Attributes& attributes, const std::string& result);

  /// The fields of a GraphProto, but for its initializers.
  std::string fields_;
  std::map<std::string, at::Tensor> constants_;
  int64_t names_ = 0;
};

}  // namespace trainer::onnx
