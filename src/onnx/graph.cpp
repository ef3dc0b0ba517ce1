// The numbers of the fields are those of onnx.proto.

#include "onnx/graph.h"

#include <ranges>
#include <set>

#include "core/error.h"
#include "core/protobuf.h"

namespace trainer::onnx {
namespace {

using protobuf::bytes;
using protobuf::integer;

constexpr int kIrVersion = 8;
constexpr int kOpset = 17;
// Shape inference reads small constants, and does not look for them in another file.
constexpr size_t kLeastExternalBytes = 1024;

int64_t code_of(at::ScalarType type) {
  static const std::map<at::ScalarType, int64_t> codes{
      {at::kFloat, 1}, {at::kByte, 2}, {at::kChar, 3},   {at::kInt, 6},
      {at::kLong, 7},  {at::kBool, 9}, {at::kDouble, 11}};
  const auto found = codes.find(type);
  if (found == codes.end()) throw InputError("it computes in {}", c10::toString(type));
  return found->second;
}

std::string value_info(const Port& port) {
  std::string shape;
  for (const auto& size : port.sizes) {
    const auto* fixed = std::get_if<int64_t>(&size);
    shape += bytes(1, fixed != nullptr ? integer(1, *fixed) : bytes(2, std::get<1>(size)));
  }
  const std::string type = integer(1, code_of(port.value.type));
  return bytes(1, port.value.name) +
         bytes(2, bytes(1, shape.empty() ? type : type + bytes(2, shape)));
}

std::string attribute_value(int64_t value) { return integer(3, value) + integer(20, 2); }
std::string attribute_value(float value) { return protobuf::real(2, value) + integer(20, 1); }
std::string attribute_value(const Integers& values) {
  std::string fields;
  for (const int64_t value : values) fields += integer(8, value);
  return fields + integer(20, 7);
}

std::string entry(std::string_view key, std::string_view value) {
  return bytes(1, key) + bytes(2, value);
}

std::string node_proto(const Node& one) {
  std::string fields;
  for (const Value& input : one.inputs) fields += bytes(1, input.name);
  fields += bytes(2, one.result) + bytes(3, one.result) + bytes(4, one.op);
  for (const auto& [name, value] : one.attributes) {
    fields += bytes(5, bytes(1, name) +
                           std::visit([](const auto& own) { return attribute_value(own); }, value));
  }
  return fields;
}

std::string model_opening() {
  return integer(1, kIrVersion) + bytes(2, "trainer") + bytes(8, integer(2, kOpset));
}

// An external tensor's bytes go to the end of another file.
class ExternalData {
 public:
  explicit ExternalData(const fs::path& path) : name_(path.filename()), file_(path) {}

  std::string add(std::string_view data) {
    file_.write(data);
    const size_t offset = std::exchange(size_, size_ + data.size());
    return bytes(13, entry("location", name_)) +
           bytes(13, entry("offset", std::to_string(offset))) +
           bytes(13, entry("length", std::to_string(data.size()))) + integer(14, 1);
  }
  AtomicFile* file() { return &file_; }

 private:
  std::string name_;
  AtomicFile file_;
  size_t size_ = 0;
};

}  // namespace

Value Value::like(double number) const { return graph->constant(at::scalar_tensor(number, type)); }

Value Value::to(at::ScalarType other) const {
  if (other == type) return *this;
  return {graph, node("Cast", {*this}, {{"to", code_of(other)}}).name, other};
}

Value node(const std::string& op, const std::vector<Value>& inputs, const Attributes& attributes) {
  Graph& graph = *inputs.at(0).graph;
  Value result{&graph, fmt::format("{}_{}", op, ++graph.names_), inputs[0].type};
  graph.nodes_.push_back({op, inputs, attributes, result.name});
  return result;
}

Value reshape(const Value& value, const Integers& sizes) {
  return node("Reshape", {value, value.graph->integers(sizes)});
}

Value transpose(const Value& value, const Integers& order) {
  return std::ranges::is_sorted(order) ? value : node("Transpose", {value}, {{"perm", order}});
}

Value slice(const Value& value, int64_t axis, int64_t start, int64_t end, int64_t step) {
  Graph& graph = *value.graph;
  return node("Slice", {value, graph.integers({start}), graph.integers({end}),
                        graph.integers({axis}), graph.integers({step})});
}

Value compare(const std::string& op, const Value& a, const Value& b) {
  return {a.graph, node(op, {a, b}).name, at::kBool};
}

Value clip(const Value& value, double low, double high) {
  return node("Clip", {value, value.like(low), value.like(high)});
}

Value where(const Value& condition, const Value& chosen, const Value& otherwise) {
  return {chosen.graph, node("Where", {condition, chosen, otherwise}).name, chosen.type};
}

Graph::Graph(const Graph& other)
    : input_(other.input_),
      outputs_(other.outputs_),
      nodes_(other.nodes_),
      constants_(other.constants_),
      names_(other.names_) {
  for (Node& one : nodes_) {
    for (Value& input : one.inputs) input.graph = this;
  }
}

Value Graph::input(const std::string& name, at::ScalarType type, const Dimensions& sizes) {
  input_ = {{this, name, type}, sizes};
  return input_.value;
}

void Graph::output(const std::string& name, const Value& value, const Dimensions& sizes) {
  nodes_.push_back({"Identity", {value}, {}, name});
  outputs_.push_back({{this, name, value.type}, sizes});
}

Value Graph::constant(const at::Tensor& tensor, std::string name) {
  if (name.empty() || constants_.contains(name)) name = fmt::format("constant_{}", ++names_);
  constants_[name] = tensor.detach();
  return {this, name, tensor.scalar_type()};
}

at::Tensor Graph::tensor_of(const Value& value) const {
  const auto found = constants_.find(value.name);
  return found == constants_.end() ? at::Tensor() : found->second;
}

std::vector<Node> Graph::nodes_between(const Value& from, const std::vector<Value>& results) const {
  std::set<std::string> needed;
  for (const Value& result : results) needed.insert(result.name);
  std::vector<Node> nodes;
  for (const Node& one : std::views::reverse(nodes_)) {
    if (!needed.contains(one.result) || one.result == from.name) continue;
    for (const Value& input : one.inputs) needed.insert(input.name);
    nodes.push_back(one);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

void Graph::rewrite(const std::function<std::optional<Value>(const Node&)>& change) {
  for (Node& one : std::exchange(nodes_, {})) {
    const std::optional<Value> made = change(one);
    TORCH_INTERNAL_ASSERT(!made || nodes_.back().result == made->name);
    if (made) nodes_.back().result = one.result;
    if (!made) nodes_.push_back(std::move(one));
  }
}

std::string Graph::graph_proto(const Port& from, const std::vector<Port>& results,
                               const DataWriter& write_data) const {
  std::string graph = bytes(2, "model") + bytes(11, value_info(from));
  std::vector<Value> values;
  for (const Port& result : results) {
    graph += bytes(12, value_info(result));
    values.push_back(result.value);
  }
  std::set<std::string> used;
  for (const Node& one : nodes_between(from.value, values)) {
    graph += bytes(1, node_proto(one));
    for (const Value& input : one.inputs) used.insert(input.name);
  }
  for (const auto& [name, tensor] : constants_) {
    if (!used.contains(name)) continue;
    const at::Tensor dense = tensor.contiguous();
    std::string fields;
    for (const int64_t size : dense.sizes()) fields += integer(1, size);
    fields += integer(2, code_of(dense.scalar_type())) + bytes(8, name);
    fields += write_data({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
    graph += bytes(5, fields);
  }
  return graph;
}

std::string Graph::part(const Value& from, const std::vector<Value>& results) const {
  std::vector<Port> ports;
  ports.reserve(results.size());
  for (const Value& result : results) ports.push_back({result});
  return model_opening() +
         bytes(7, graph_proto(from.name == input_.value.name ? input_ : Port{from}, ports,
                              [](std::string_view data) { return bytes(9, data); }));
}

void Graph::write(const fs::path& file, const Json& metadata, size_t most_inline_bytes) const {
  size_t total = 0;
  graph_proto(input_, outputs_, [&](std::string_view data) {
    total += data.size();
    return "";
  });
  std::optional<ExternalData> external;
  if (total > most_inline_bytes) external.emplace(file.string() + ".data");
  const std::string graph = graph_proto(input_, outputs_, [&](std::string_view data) {
    return external && data.size() >= kLeastExternalBytes ? external->add(data) : bytes(9, data);
  });

  AtomicFile model(file);
  model.write(model_opening());
  for (const auto& [key, value] : metadata.items())
    model.write(bytes(14, entry(key, value.is_string() ? value.get<std::string>() : value.dump())));
  model.write(protobuf::opening(7, graph.size()));
  model.write(graph);
  if (external) return model.commit_with({external->file()});
  model.commit();
}

}  // namespace trainer::onnx
