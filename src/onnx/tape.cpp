#include "onnx/tape.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include "core/error.h"

namespace trainer::onnx {
namespace {

std::vector<at::Tensor> tensors_in(const c10::IValue& value) {
  if (value.isTensorList()) return value.toTensorVector();
  if (value.isTensor() && value.toTensor().defined()) return {value.toTensor()};
  return {};
}

std::string plain_name(std::string name) {
  if (name.starts_with("aten::")) name.erase(0, name.find(':') + 2);
  if (name.ends_with('_')) name.pop_back();
  return name;
}

bool is_composite(const c10::FunctionSchema& schema) {
  const auto op = c10::Dispatcher::singleton().findSchema(schema.operator_name());
  return op && op->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
}

// Listens to this thread's operators as a profiler does, and so sees those within others too.
class Recorder {
 public:
  Recorder(const at::Tensor& images, std::function<bool(const std::string&)> is_known)
      : is_known_(std::move(is_known)) {
    define(images, /*is_constant=*/false);
    listening() = this;
    const auto on_start = [](const at::RecordFunction& call) {
      listening()->begin(call);
      return std::unique_ptr<at::ObserverContext>();
    };
    const auto on_end = [](const at::RecordFunction& call, at::ObserverContext*) {
      listening()->end(call);
    };
    handle_ = at::addThreadLocalCallback(at::RecordFunctionCallback(on_start, on_end)
                                             .needsInputs(true)
                                             .needsOutputs(true)
                                             .scopes({at::RecordScope::FUNCTION}));
  }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { at::removeCallback(handle_); }

  Tape finish(const std::vector<at::Tensor>& outputs) {
    for (const at::Tensor& output : outputs) tape_.outputs.push_back(slot_of(output));
    if (!fault_.empty()) throw InputError("{}", fault_);
    return std::move(tape_);
  }

 private:
  struct Open {
    Tape::Step step{};
    size_t returns = 0;
    bool is_constant = true;
    /// Whether the operators that it calls are recorded in its place.
    bool by_parts = true;
  };

  // Weak, so that activations are freed, but no other tensor takes their address.
  struct Known {
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> keeps_address;
    size_t slot;
  };

  static Recorder*& listening() {
    thread_local Recorder* recorder = nullptr;
    return recorder;
  }

  void begin(const at::RecordFunction& call) {
    if (hidden_ > 0 || (!open_.empty() && !open_.back().by_parts)) {
      ++hidden_;
      return;
    }
    Open& open = open_.emplace_back();
    const std::optional<c10::FunctionSchema> schema = call.operator_schema();
    if (!schema) return;
    open.step.op = plain_name(schema->name());
    open.returns = schema->returns().size();
    open.by_parts = !is_known_(open.step.op) && is_composite(*schema);
    // TorchScript passes its whole stack.
    const size_t first = call.inputs().size() - schema->arguments().size();
    for (size_t i = 0; i < schema->arguments().size(); ++i) {
      const c10::IValue& value = call.inputs()[first + i];
      Tape::Argument& argument = open.step.arguments[schema->arguments()[i].name()];
      if (!value.isTensor() && !value.isTensorList()) argument.other = value;
      for (const at::Tensor& tensor : tensors_in(value)) {
        argument.slots.push_back(slot_of(tensor));
        open.is_constant &= tape_.slots[argument.slots.back()].constant.defined();
      }
    }
  }

  void end(const at::RecordFunction& call) {
    if (hidden_ > 0) {
      --hidden_;
      return;
    }
    Open open = std::move(open_.back());
    open_.pop_back();
    std::vector<at::Tensor> results;
    const std::vector<c10::IValue>& stack = call.outputs();
    for (size_t i = stack.size() - std::min(open.returns, stack.size()); i < stack.size(); ++i)
      std::ranges::move(tensors_in(stack[i]), std::back_inserter(results));
    const auto is_recorded = [&](const at::Tensor& result) {
      return known_.contains(result.unsafeGetTensorImpl());
    };
    if (open.by_parts && std::ranges::all_of(results, is_recorded)) return;
    if (results.empty() && !open.is_constant)
      fault_ = fmt::format("it reads a tensor's values in the operator '{}'", open.step.op);
    for (const at::Tensor& result : results)
      open.step.results.push_back(define(result, open.is_constant));
    tape_.steps.push_back(std::move(open.step));
  }

  size_t define(const at::Tensor& tensor, bool is_constant) {
    const size_t slot = tape_.slots.size();
    tape_.slots.push_back({tensor.sizes().vec(), tensor.scalar_type(),
                           is_constant ? tensor : at::Tensor(), version_of(tensor)});
    known_.insert_or_assign(tensor.unsafeGetTensorImpl(),
                            Known{decltype(Known::keeps_address)(tensor.getIntrusivePtr()), slot});
    return slot;
  }

  size_t slot_of(const at::Tensor& tensor) {
    const auto found = known_.find(tensor.unsafeGetTensorImpl());
    if (found == known_.end()) return define(tensor, /*is_constant=*/true);
    if (tape_.slots[found->second.slot].version != version_of(tensor))
      fault_ = "it changes a tensor in place through a view of it";
    return found->second.slot;
  }

  // This avoids Tensor::_version(), which is an operator itself.
  static int64_t version_of(const at::Tensor& tensor) {
    return tensor.unsafeGetTensorImpl()->version_counter().current_version();
  }

  std::function<bool(const std::string&)> is_known_;
  at::CallbackHandle handle_ = 0;
  Tape tape_;
  std::map<const void*, Known> known_;
  std::vector<Open> open_;
  /// How deep the current call is within an operator that is recorded whole.
  int hidden_ = 0;
  /// An error is stored and thrown later, as LibTorch swallows what a listener throws.
  std::string fault_;
};

}  // namespace

Tape record(const Forward& forward, const at::Tensor& images,
            const std::function<bool(const std::string& op)>& is_known) {
  const at::NoGradGuard no_grad;
  Recorder recorder(images, is_known);
  return recorder.finish(forward(images));
}

}  // namespace trainer::onnx
