#include "simulator/fallback.h"

#include <c10/core/DeviceGuard.h>
#include <c10/util/ScopeExit.h>

#include "simulator/random.h"
#include "simulator/settings.h"
#include "simulator/timeline.h"

namespace trainer::simulator {
namespace {

using c10::IValue;
using torch::jit::Stack;
using TensorMap = std::function<at::Tensor(const at::Tensor&)>;

// The value with each of its tensors replaced, in lists too.
IValue map_tensors(const IValue& value, const TensorMap& replace) {
  if (value.isTensor())
    return value.toTensor().defined() ? IValue(replace(value.toTensor())) : value;
  if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
  const c10::impl::GenericList mapped(value.toList().elementType());
  for (const IValue& item : value.toListRef()) mapped.push_back(map_tensors(item, replace));
  return mapped;
}

std::vector<at::Tensor> tensors_in(const Stack& values) {
  std::vector<at::Tensor> found;
  for (const IValue& value : values)
    map_tensors(value, [&](const at::Tensor& tensor) { return found.emplace_back(tensor); });
  return found;
}

bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

// In float16, oneDNN may convolve with its slow reference code. A GPU sums in float32 too.
void call_widely(const c10::OperatorHandle& op, Stack& stack) {
  if (!op.schema().name().starts_with("aten::convolution") ||
      stack[0].toTensor().scalar_type() != at::kHalf)
    return op.callBoxed(stack);
  const auto cast_to = [&](at::ScalarType type) {
    for (IValue& value : stack)
      value = map_tensors(value, [&](const at::Tensor& tensor) { return tensor.to(type); });
  };
  cast_to(at::kFloat);
  op.callBoxed(stack);
  cast_to(at::kHalf);
}

// Some operators take no generator, and so draw from the CPU's own.
Stack call_on_host(const c10::OperatorHandle& op, Stack arguments) {
  const auto swap_generators = [&] {
    if (!op.hasTag(at::Tag::nondeterministic_seeded)) return;
    at::Generator of_host = at::detail::getDefaultCPUGenerator();
    const at::Tensor state = of_host.get_state();
    of_host.set_state(default_generator().get_state());
    default_generator().set_state(state);
  };
  swap_generators();
  const auto swap_back = c10::make_scope_exit(swap_generators);
  call_widely(op, arguments);
  if (is_named(op.schema().name(), settings().wrong)) {
    for (const at::Tensor& result : tensors_in(arguments)) result.zero_();
  }
  if (!settings().skewed.empty() && op.schema().name().ends_with("_backward")) {
    for (const at::Tensor& result : tensors_in(arguments)) {
      if (c10::str(result.sizes()) == settings().skewed) result.mul_(1.1);
    }
  }
  return arguments;
}

class Call {
 public:
  Call(const c10::OperatorHandle& op, Stack given)
      : op_(op), schema_(op.schema()), name_(schema_.name()), given_(std::move(given)) {
    for (const at::Tensor& tensor : tensors_in(given_)) {
      if (!tensor.is_cpu()) device_ = tensor.device();
    }
  }

  Stack run() {
    refuse_known_faults();
    if (reads_back()) note_read_back(name_);
    Stack on_host;
    for (size_t i = 0; i < given_.size(); ++i) on_host.push_back(to_host(i));
    const c10::DeviceGuard guard(device_);
    const Stack results = call_on_host(op_, on_host);
    for (size_t i = 0; i < given_.size(); ++i) grow_output(i, on_host[i]);

    Stack returned;
    Stack kept;
    for (size_t i = 0; i < results.size(); ++i) {
      const c10::Argument& declared = schema_.returns()[i];
      returned.push_back(is_written(declared)
                             ? written_argument(declared)
                             : map_tensors(results[i], std::bind_front(&Call::adopt, this)));
      kept.push_back(map_tensors(returned.back(), host_view));
    }
    note_operator(name_, [op = op_, on_host, targets = tensors_in(kept)] {
      const std::vector<at::Tensor> fresh = tensors_in(call_on_host(op, on_host));
      for (size_t i = 0; i < targets.size(); ++i) {
        if (targets[i].const_data_ptr() != fresh[i].const_data_ptr()) targets[i].copy_(fresh[i]);
      }
    });
    return returned;
  }

 private:
  void refuse_known_faults() const {
    if (name_ != "aten::avg_pool2d_backward") return;
    const bool pads =
        std::ranges::any_of(given_[4].toIntVector(), [](int64_t side) { return side > 0; });
    TORCH_CHECK(
        !pads || given_[1].toTensor().suggest_memory_format() != at::MemoryFormat::ChannelsLast,
        "CUDA gets the gradient of a padded average pool wrong on channels-last maps");
  }

  bool reads_back() const {
    if (name_ != "aten::index" && name_ != "aten::_index_put_impl_")
      return op_.hasTag(at::Tag::data_dependent_output) ||
             op_.hasTag(at::Tag::dynamic_output_shape);
    return std::ranges::any_of(tensors_in({given_[1]}), [](const at::Tensor& index) {
      return index.scalar_type() == at::kBool;
    });
  }

  IValue to_host(size_t i) {
    const IValue& value = given_[i];
    if (value.isDevice()) {
      device_ = value.toDevice();
      return at::Device(at::kCPU);
    }
    if (value.isGenerator()) {
      refuse_while_recording("a generator other than the default");
      return host_side(value.toGenerator());
    }
    const bool written = is_written(schema_.arguments()[i]);
    return map_tensors(value, [&](const at::Tensor& tensor) {
      if (tensor.device() == device_) {
        note_operand(tensor);
        return written && tensor.numel() == 0 ? at::empty(tensor.sizes(), tensor.dtype())
                                              : host_view(tensor);
      }
      if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) return tensor;
      const bool is_index = value.isOptionalTensorList();
      TORCH_CHECK(tensor.is_cpu() && !written &&
                      (is_index || (tensor.dim() == 0 && op_.hasTag(at::Tag::pointwise))),
                  "Expected all tensors to be on the same device, but ", name_, " found ", device_,
                  " and ", tensor.device());
      if (is_index) refuse_while_recording("a copy of indices from the host");
      return tensor.clone();  // a graph keeps the value, not the address
    });
  }

  // An `out` tensor may come empty, for the operator to resize.
  void grow_output(size_t i, IValue& on_host) const {
    if (!is_written(schema_.arguments()[i]) || !on_host.isTensor()) return;
    const at::Tensor& output = given_[i].toTensor();
    const at::Tensor filled = on_host.toTensor();
    if (!output.defined() || output.sizes() == filled.sizes()) return;
    TORCH_CHECK(output.numel() == 0, "the simulator cannot reshape an output of ", name_);
    output.resize_(filled.sizes());
    note_operand(output);
    on_host = host_view(output).copy_(filled);
  }

  IValue written_argument(const c10::Argument& declared) const {
    for (size_t i = 0; i < given_.size(); ++i) {
      const c10::Argument& argument = schema_.arguments()[i];
      if (is_written(argument) && *argument.alias_info() == *declared.alias_info())
        return given_[i];
    }
    TORCH_CHECK(false, name_, " returns none of its arguments");
  }

  at::Tensor adopt(const at::Tensor& result) const {
    const at::TensorOptions options = result.options().device(device_);
    at::Tensor adopted = result.is_non_overlapping_and_dense()
                             ? at::empty_strided(result.sizes(), result.strides(), options)
                             : at::empty(result.sizes(), options);
    host_view(adopted).copy_(result);
    note_operand(adopted);
    return adopted;
  }

  const c10::OperatorHandle& op_;
  const c10::FunctionSchema& schema_;
  const std::string& name_;
  Stack given_;
  at::Device device_{kDevice, current_index()};
};

}  // namespace

void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  Stack results = Call(op, torch::jit::pop(*stack, op.schema().arguments().size())).run();
  std::ranges::move(results, std::back_inserter(*stack));
}

}  // namespace trainer::simulator
