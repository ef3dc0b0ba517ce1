// The numbers of the fields are those of onnx.proto.

#include "onnx/graph.h"

#include "core/error.h"
#include "core/outputs.h"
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
  static const std::map<at::ScalarType, int64_t> codes{{at::kFloat, 1}, {at::kByte, 2},
                                                       {at::kInt, 6},   {at::kLong, 7},
                                                       {at::kBool, 9},  {at::kDouble, 11}};
  const auto found = codes.find(type);
  if (found == codes.end()) throw InputError("it computes in {}", c10::toString(type));
  return found->second;
}

std::string value_info(const std::string& name, at::ScalarType type, const Dimensions& sizes) {
  std::string shape;
  for (const auto& size : sizes) {
    const auto* fixed = std::get_if<int64_t>(&size);
    shape += bytes(1, fixed != nullptr ? integer(1, *fixed) : bytes(2, std::get<1>(size)));
  }
  return bytes(1, name) + bytes(2, bytes(1, integer(1, code_of(type)) + bytes(2, shape)));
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
  graph.add_node(op, inputs, attributes, result.name);
  return result;
}

Value reshape(const Value& value, const Integers& sizes) {
  return node("Reshape", {value, value.graph->integers(sizes)});
}

Value transpose(const Value& value, const Integers& order) {
  return std::ranges::is_sorted(order) ? value : node("Transpose", {value}, {{"perm", order}});
}

Value clip(const Value& value, double low, double high) {
  return node("Clip", {value, value.like(low), value.like(high)});
}

Value where(const Value& condition, const Value& chosen, const Value& otherwise) {
  return {chosen.graph, node("Where", {condition, chosen, otherwise}).name, chosen.type};
}

void Graph::add_node(const std::string& op, const std::vector<Value>& inputs,
                     const Attributes& attributes, const std::string& result) {
  std::string fields;
  for (const Value& input : inputs) fields += bytes(1, input.name);
  fields += bytes(2, result) + bytes(3, result) + bytes(4, op);
  for (const auto& [name, value] : attributes) {
    fields += bytes(5, bytes(1, name) +
                           std::visit([](const auto& own) { return attribute_value(own); }, value));
  }
  fields_ += bytes(1, fields);
}

Value Graph::input(const std::string& name, at::ScalarType type, const Dimensions& sizes) {
  fields_ += bytes(11, value_info(name, type, sizes));
  return {this, name, type};
}

void Graph::output(const std::string& name, const Value& value, const Dimensions& sizes) {
  add_node("Identity", {value}, {}, name);
  fields_ += bytes(12, value_info(name, value.type, sizes));
}

Value Graph::constant(const at::Tensor& tensor, std::string name) {
  if (name.empty() || constants_.contains(name)) name = fmt::format("constant_{}", ++names_);
  constants_[name] = tensor.detach();
  return {this, name, tensor.scalar_type()};
}

void Graph::write(const fs::path& file, const Json& metadata, size_t most_inline_bytes) const {
  size_t total = 0;
  for (const auto& [name, tensor] : constants_) total += tensor.nbytes();
  std::optional<ExternalData> external;
  if (total > most_inline_bytes) {
    const fs::path data = file.string() + ".data";
    if (!fs::exists(file)) require_replaceable(data, "");  // it is ours only beside our model
    external.emplace(data);
  }

  std::string graph = fields_ + bytes(2, "model");
  for (const auto& [name, tensor] : constants_) {
    const at::Tensor dense = tensor.contiguous();
    const std::string_view data(static_cast<const char*>(dense.const_data_ptr()), dense.nbytes());
    std::string fields;
    for (const int64_t size : dense.sizes()) fields += integer(1, size);
    fields += integer(2, code_of(dense.scalar_type())) + bytes(8, name);
    fields += external && data.size() >= kLeastExternalBytes ? external->add(data) : bytes(9, data);
    graph += bytes(5, fields);
  }

  AtomicFile model(file);
  model.write(integer(1, kIrVersion) + bytes(2, "trainer") + bytes(8, integer(2, kOpset)));
  for (const auto& [key, value] : metadata.items())
    model.write(bytes(14, entry(key, value.is_string() ? value.get<std::string>() : value.dump())));
  model.write(protobuf::opening(7, graph.size()));
  model.write(graph);
  if (external) return model.commit_with({external->file()});
  model.commit();
}

}  // namespace trainer::onnx
