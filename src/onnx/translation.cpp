#include "onnx/translation.h"

#include <ATen/CPUGeneratorImpl.h>

#include <ranges>

#include "core/error.h"
#include "onnx/call.h"
#include "ops/fast_kernels.h"

namespace trainer::onnx {
namespace {

std::vector<size_t> inputs_of(const Tape::Step& step) {
  std::vector<size_t> slots;
  for (const auto& [name, argument] : step.arguments)
    slots.insert(slots.end(), argument.slots.begin(), argument.slots.end());
  return slots;
}

bool run_alike(const Tape& a, const Tape& b) {
  return a.slots.size() == b.slots.size() && a.outputs == b.outputs &&
         std::ranges::equal(a.steps, b.steps, [](const Tape::Step& one, const Tape::Step& other) {
           return one.op == other.op && one.results == other.results &&
                  inputs_of(one) == inputs_of(other);
         });
}

// Marks the slots that depend on the images or the batch size. All others become constants.
std::vector<bool> varying_slots(const Tape& a, const Tape& b) {
  std::vector<bool> varies(a.slots.size());
  varies[0] = true;
  for (const Tape::Step& step : a.steps) {
    const bool follows = std::ranges::any_of(inputs_of(step), [&](size_t i) { return varies[i]; });
    for (const size_t i : step.results) varies[i] = follows || a.slots[i].sizes != b.slots[i].sizes;
  }
  return varies;
}

// Marks the varying slots that lead to an output.
std::vector<bool> needed_slots(const Tape& tape, const std::vector<bool>& varies) {
  std::vector<bool> needed(varies.size());
  for (const size_t i : tape.outputs) needed[i] = varies[i];
  for (const Tape::Step& step : std::views::reverse(tape.steps)) {
    if (std::ranges::none_of(step.results, [&](size_t i) { return needed[i]; })) continue;
    for (const size_t i : inputs_of(step)) needed[i] = varies[i];
  }
  return needed;
}

}  // namespace

std::vector<Value> translate(const Forward& forward, const Value& images, at::IntArrayRef sample,
                             const StateDict& weights) {
  const WithoutFastKernels plain;  // ours are no operators, and so cannot be recorded
  Writers writers = shape_writers();
  writers.merge(math_writers());
  writers.merge(layer_writers());
  const auto record_batch = [&](int64_t batch) {
    Integers sizes = sample.vec();
    sizes.insert(sizes.begin(), batch);
    return record(forward, at::randn(sizes, at::detail::createCPUGenerator(batch)),
                  [&](const std::string& op) { return writers.contains(op); });
  };
  Recordings recordings{
      {record_batch(Recordings::kBatches[0]), record_batch(Recordings::kBatches[1])}, images};
  const auto& [tape, other] = recordings.tapes;
  if (!run_alike(tape, other)) throw InputError("it runs other operators for other images");
  recordings.varies = varying_slots(tape, other);
  recordings.values[0] = images;
  for (const auto& [name, tensor] : weights) recordings.names[tensor.unsafeGetTensorImpl()] = name;

  const std::vector<bool> needed = needed_slots(tape, recordings.varies);
  for (size_t index = 0; index < tape.steps.size(); ++index) {
    const Tape::Step& step = tape.steps[index];
    if (std::ranges::none_of(step.results, [&](size_t i) { return needed[i]; })) continue;
    const auto writer = writers.find(step.op);
    if (writer == writers.end()) throw InputError("it uses the operator '{}'", step.op);
    const Call call(recordings, index);
    const std::vector<Value> results = writer->second(call);
    for (size_t i = 0; i < step.results.size(); ++i) {
      call.require(i < results.size() || !needed[step.results[i]], "for its indices");
      if (i < results.size()) recordings.values[step.results[i]] = results[i];
    }
  }
  std::vector<Value> outputs;
  for (const size_t slot : tape.outputs) {
    if (!needed[slot]) throw InputError("its output does not depend on the images");
    outputs.push_back(recordings.values.at(slot));
  }
  return outputs;
}

}  // namespace trainer::onnx
