// The operators that only move values.

#include <numeric>

#include "onnx/call.h"

namespace trainer::onnx {
namespace {

using Values = std::vector<Value>;

Integers dims_of(const Call& call) {
  Integers order(call.sizes("self").size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Value gather(const Value& value, int64_t axis, const at::Tensor& indices) {
  return node("Gather", {value, value.graph->constant(indices)}, {{"axis", axis}});
}

int64_t fixed_size(const Call& call, int64_t axis) {
  const int64_t size = call.sizes("self").at(axis);
  call.require(size >= 0, "along the batch");
  return size;
}

Values write_reshape(const Call& call) {
  const Integers sizes = call.result_sizes();
  const Value self = call.value("self");
  if (std::ranges::count(sizes, -1) > 1) return {node("Reshape", {self, call.result_shape()})};
  return {sizes == call.sizes("self") ? self : reshape(self, sizes)};
}

Values write_permute(const Call& call) {
  Integers order = call.integers("dims");
  for (int64_t& dim : order) dim = call.axis(dim);
  return {transpose(call.value("self"), order)};
}

Values write_transpose(const Call& call) {
  Integers order = dims_of(call);
  std::swap(order[call.axis(call.integer("dim0"))], order[call.axis(call.integer("dim1"))]);
  return {transpose(call.value("self"), order)};
}

Values write_slice(const Call& call) {
  const int64_t axis = call.axis(call.integer("dim"));
  const int64_t size = call.sizes("self")[axis];
  if (size >= 0 && size == call.result_sizes()[axis]) return {call.value("self")};
  return {slice(call.value("self"), axis, call.has("start") ? call.integer("start") : 0,
                call.has("end") ? call.integer("end") : INT64_MAX, call.integer("step"))};
}

Values write_select(const Call& call) {
  return {gather(call.value("self"), call.integer("dim"),
                 at::scalar_tensor(call.integer("index"), at::kLong))};
}

Values write_index_select(const Call& call) {
  call.require(call.constant("index").defined(), "with indices that it computes");
  return {gather(call.value("self"), call.integer("dim"), call.constant("index").flatten())};
}

Values write_unbind(const Call& call) {
  Values parts;
  const int64_t axis = call.axis(call.integer("dim"));
  for (int64_t i = 0; i < fixed_size(call, axis); ++i)
    parts.push_back(gather(call.value("self"), axis, at::scalar_tensor(i, at::kLong)));
  return parts;
}

Values write_split(const Call& call) {
  Values parts;
  const int64_t axis = call.axis(call.integer("dim"));
  for (int64_t start = 0; start < fixed_size(call, axis);) {
    const int64_t end = start + call.result_sizes(parts.size())[axis];
    parts.push_back(slice(call.value("self"), axis, std::exchange(start, end), end));
  }
  return parts;
}

Values write_stack(const Call& call) {
  Values parts = call.values("tensors");
  for (Value& part : parts)
    part = node("Unsqueeze", {part, call.graph().integers({call.integer("dim")})});
  return {node("Concat", parts, {{"axis", call.integer("dim")}})};
}

Values write_repeat(const Call& call) {
  call.require(call.sizes("self").size() == call.result_sizes().size(), "to add dimensions");
  return {node("Tile", {call.value("self"), call.counts("repeats")})};
}

// A token is spread over the batch by adding zeros, since OpenCV takes no computed shape.
Values write_expand(const Call& call) {
  const Integers sizes = call.result_sizes();
  const Integers own = call.sizes("self");
  if (sizes == own) return {call.value("self")};
  if (sizes.size() == own.size() && own[0] == 1 && call.is_of_the_batch() &&
      std::ranges::equal(std::span(sizes).subspan(1), std::span(own).subspan(1)))
    return {call.zero_for_each_image(sizes.size()) + call.value("self")};
  return {node("Expand", {call.value("self"), call.result_shape()})};
}

Values write_roll(const Call& call) {
  const Integers shifts = call.integers("shifts");
  const Integers dims = call.integers("dims");
  call.require(dims.size() == shifts.size(), "without dimensions");
  Value x = call.value("self");
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t axis = call.axis(dims[i]);
    const int64_t size = fixed_size(call, axis);
    const int64_t cut = (size - shifts[i] % size) % size;
    if (cut > 0)
      x = node("Concat", {slice(x, axis, cut, size), slice(x, axis, 0, cut)}, {{"axis", axis}});
  }
  return {x};
}

Values write_unfold(const Call& call) {
  const int64_t axis = call.axis(call.integer("dimension"));
  const at::Tensor windows = at::arange(fixed_size(call, axis), at::kLong)
                                 .unfold(0, call.integer("size"), call.integer("step"));
  Integers order = dims_of(call);
  for (int64_t& dim : order) dim += dim > axis ? 1 : 0;
  order.push_back(axis + 1);
  return {transpose(gather(call.value("self"), axis, windows), order)};
}

// LibTorch lists pairs from the last dimension on; ONNX lists all starts, and then all ends.
Values write_pad(const Call& call) {
  const size_t rank = call.sizes("self").size();
  const Integers pairs = call.integers("pad");
  Integers pads(2 * rank);
  for (size_t i = 0; i < pairs.size(); ++i) pads[i % 2 * rank + rank - 1 - i / 2] = pairs[i];
  return {node("Pad", {call.value("self"), call.graph().integers(pads), call.value("value")})};
}

}  // namespace

Writers shape_writers() {
  Writers writers{
      {"permute", write_permute},
      {"transpose", write_transpose},
      {"slice", write_slice},
      {"select", write_select},
      {"index_select", write_index_select},
      {"unbind", write_unbind},
      {"split", write_split},
      {"split_with_sizes", write_split},
      {"stack", write_stack},
      {"repeat", write_repeat},
      {"roll", write_roll},
      {"unfold", write_unfold},
      {"constant_pad_nd", write_pad},
      {"cat",
       [](const Call& call) {
         return Values{node("Concat", call.values("tensors"), {{"axis", call.integer("dim")}})};
       }},
      {"expand", write_expand}};
  for (const char* op : {"view", "reshape", "_unsafe_view", "_reshape_alias", "flatten", "squeeze",
                         "unsqueeze", "clone", "contiguous", "alias", "detach", "_to_copy"})
    writers[op] = write_reshape;
  return writers;
}

}  // namespace trainer::onnx
