#pragma once

#include <ATen/ATen.h>

#include <functional>
#include <map>
#include <optional>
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
Value slice(const Value& value, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
Value clip(const Value& value, double low, double high);
/// Compares by an operator such as "Less".
Value compare(const std::string& op, const Value& a, const Value& b);
Value where(const Value& condition, const Value& chosen, const Value& otherwise);

struct Node {
  std::string op;
  std::vector<Value> inputs;
  Attributes attributes;
  std::string result;
};

/// An input or an output. Without sizes, a runtime works them out.
struct Port {
  Value value;
  Dimensions sizes{};
};

/// An ONNX model of opset 17. Only the nodes and constants that an output needs are written.
class Graph {
 public:
  /// Protobuf's limit is 2 GiB for the whole file.
  static constexpr size_t kMaxInlineBytes = 2'000'000'000;

  Graph() = default;
  /// The copy's nodes take the copy's values, which have the same names.
  Graph(const Graph& other);
  Graph& operator=(const Graph&) = delete;

  Value input(const std::string& name, at::ScalarType type, const Dimensions& sizes);
  void output(const std::string& name, const Value& value, const Dimensions& sizes);
  /// Adds an initializer, which gets `name` unless that is taken.
  Value constant(const at::Tensor& tensor, std::string name = "");
  Value integers(const Integers& values) { return constant(at::tensor(values, at::kLong)); }
  /// Undefined unless the value is a constant.
  at::Tensor tensor_of(const Value& value) const;

  /// The nodes that lead from `from` to the `results`, in order.
  std::vector<Node> nodes_between(const Value& from, const std::vector<Value>& results) const;
  /// Replaces nodes. For each, `change` returns nothing to keep it, or adds others and returns the
  /// last one's result, which takes over the name.
  void rewrite(const std::function<std::optional<Value>(const Node&)>& change);

  /// The model that computes these values from `from`, as a runtime loads it.
  std::string part(const Value& from, const std::vector<Value>& results) const;
  /// Each entry of `metadata` becomes a property: text as it is, and anything else as JSON. If the
  /// constants are more than `most_inline_bytes`, the large ones go into `file`.data.
  void write(const fs::path& file, const Json& metadata,
             size_t most_inline_bytes = kMaxInlineBytes) const;

 private:
  friend Value node(const std::string&, const std::vector<Value>&, const Attributes&);

  /// Returns the fields of a tensor that say where these bytes of it are.
  using DataWriter = std::function<std::string(std::string_view)>;
  std::string graph_proto(const Port& from, const std::vector<Port>& results,
                          const DataWriter& write_data) const;

  Port input_;
  std::vector<Port> outputs_;
  std::vector<Node> nodes_;
  std::map<std::string, at::Tensor> constants_;
  int64_t names_ = 0;
};

}  // namespace trainer::onnx
