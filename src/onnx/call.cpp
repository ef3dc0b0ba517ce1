#include "onnx/call.h"

#include "core/error.h"

namespace trainer::onnx {

void Call::require(bool condition, std::string_view otherwise) const {
  if (!condition) throw InputError("it uses the operator '{}' {}", step(0).op, otherwise);
}

const Tape::Slot& Call::slot(size_t tape, size_t index) const {
  return recordings_.tapes.at(tape).slots[index];
}

bool Call::has(const std::string& name) const {
  const auto found = step(0).arguments.find(name);
  return found != step(0).arguments.end() &&
         (!found->second.slots.empty() || !found->second.other.isNone());
}

Value Call::value_in(size_t index) const {
  const at::ScalarType type = slot(0, step(0).results.at(0)).type;
  if (const auto found = recordings_.values.find(index); found != recordings_.values.end())
    return found->second.to(type);
  const at::Tensor& tensor = slot(0, index).constant;
  const at::Tensor& again = slot(1, index).constant;
  require(tensor._version() == slot(0, index).version, "on a constant that it changes later");
  require(tensor.is_same(again) || tensor.equal(again), "on a constant that differs between calls");
  if (tensor.scalar_type() != type) return graph().constant(tensor.to(type));
  return recordings_.values[index] =
             graph().constant(tensor, recordings_.names[tensor.unsafeGetTensorImpl()]);
}

std::vector<Value> Call::values(const std::string& name) const {
  std::vector<Value> all;
  for (const size_t index : step(0).arguments.at(name).slots) all.push_back(value_in(index));
  return all;
}

Value Call::value(const std::string& name) const {
  require(has(name), "in an unknown form");
  const std::vector<size_t>& slots = step(0).arguments.at(name).slots;
  if (!slots.empty()) return value_in(slots[0]);
  return graph().constant(at::scalar_tensor(number(name), slot(0, step(0).results.at(0)).type));
}

at::Tensor Call::constant(const std::string& name) const {
  const size_t index = step(0).arguments.at(name).slots.at(0);
  return recordings_.varies[index] ? at::Tensor() : slot(0, index).constant;
}

Value Call::transposed(const std::string& name, const Integers& order) const {
  const at::Tensor tensor = constant(name);
  if (!tensor.defined()) return transpose(value(name), order);
  return graph().constant(tensor.permute(order),
                          recordings_.names[tensor.unsafeGetTensorImpl()] + ".T");
}

c10::IValue Call::plain(const std::string& name) const {
  require(has(name) && step(0).arguments.at(name).slots.empty(), "in an unknown form");
  const c10::IValue& first = step(0).arguments.at(name).other;
  require(first == step(1).arguments.at(name).other,
          fmt::format("with a '{}' that depends on the batch size", name));
  return first;
}

Integers Call::integers(const std::string& name, size_t count) const {
  const c10::IValue given = plain(name);
  Integers all = given.isInt() ? Integers{given.toInt()} : given.toIntVector();
  if (all.size() == 1) all.resize(count, all[0]);
  return all;
}

int64_t Call::axis(int64_t dim) const { return dim < 0 ? dim + std::ssize(sizes("self")) : dim; }

at::ScalarType Call::type(const std::string& name) const {
  return slot(0, step(0).arguments.at(name).slots.at(0)).type;
}

Integers Call::sizes_in(size_t index) const {
  Integers sizes = slot(0, index).sizes;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] != slot(1, index).sizes.at(dim)) sizes[dim] = -1;
  }
  return sizes;
}

Integers Call::sizes(const std::string& name) const {
  return sizes_in(step(0).arguments.at(name).slots.at(0));
}

Integers Call::result_sizes(size_t index) const { return sizes_in(step(0).results.at(index)); }

Value Call::extrapolate(const Integers& first, const Integers& second) const {
  if (first == second) return graph().integers(first);
  const auto [few, more] = Recordings::kBatches;
  Integers fixed = first;
  Integers per_image(first.size());
  for (size_t dim = 0; dim < first.size(); ++dim) {
    if (first[dim] == second.at(dim)) continue;
    require(first[dim] % few == 0 && first[dim] * more == second[dim] * few,
            "with a size that is no multiple of the batch size");
    per_image[dim] = std::exchange(fixed[dim], 0) / few;
  }
  const Value batch = node("Shape", {recordings_.images}, {{"end", int64_t{1}}});
  return graph().integers(per_image) * batch + graph().integers(fixed);
}

Value Call::result_shape() const {
  const size_t index = step(0).results.at(0);
  return extrapolate(slot(0, index).sizes, slot(1, index).sizes);
}

bool Call::is_of_the_batch() const {
  const size_t index = step(0).results.at(0);
  return std::array{slot(0, index).sizes.at(0), slot(1, index).sizes.at(0)} == Recordings::kBatches;
}

Value Call::zero_for_each_image(size_t rank) const {
  Integers sizes(rank, 1);
  sizes[0] = -1;
  const Value first = slice(node("Flatten", {recordings_.images}), 1, 0, 1);
  return reshape(first * first.like(0), sizes);
}

Value Call::counts(const std::string& name) const {
  return extrapolate(step(0).arguments.at(name).other.toIntVector(),
                     step(1).arguments.at(name).other.toIntVector());
}

}  // namespace trainer::onnx
