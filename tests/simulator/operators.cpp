// Tells the dispatcher what the simulated device does for each operator.

#include <ATen/EmptyTensor.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "simulator/fallback.h"
#include "simulator/timeline.h"

namespace trainer::simulator {
namespace {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

at::Tensor new_empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                     std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                     std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_generic(sizes, &device_allocator(), kKeys, c10::dtype_or_default(dtype),
                                   format);
}

at::Tensor new_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                       std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                       std::optional<at::Device> device, std::optional<bool> /*pinned*/) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(sizes, strides, &device_allocator(), kKeys,
                                           c10::dtype_or_default(dtype));
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the dispatcher wants it so
const at::Tensor& resize(const at::Tensor& tensor, at::IntArrayRef sizes,
                         std::optional<at::MemoryFormat> format) {
  if (tensor.sizes() == sizes && !format) return tensor;
  c10::TensorImpl& own = *tensor.unsafeGetTensorImpl();
  if (c10::multiply_integers(sizes) > tensor.numel()) {
    TORCH_CHECK(tensor.numel() == 0, "the simulator grows only empty tensors");
    own.set_storage_keep_dtype(at::empty(sizes, tensor.options()).storage());
    own.set_storage_offset(0);
  }
  own.set_sizes_contiguous(sizes);
  own.empty_tensor_restride(format.value_or(at::MemoryFormat::Contiguous));
  return tensor;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

at::Tensor copy_from(const at::Tensor& source, const at::Tensor& target, bool non_blocking) {
  if (target.is_cpu() && non_blocking) {
    queue_copy_to_host(host_view(source).clone(), target);
    return target;
  }
  if (target.is_cpu()) note_read_back("a copy to the host");
  if (source.is_cpu()) refuse_while_recording("a copy from the host");
  const auto view = [](const at::Tensor& tensor) {
    if (tensor.is_cpu()) return tensor;
    note_operand(tensor);
    return host_view(tensor);
  };
  const auto copy = [to = view(target), from = view(source)] { to.copy_(from); };
  copy();
  note_operator("aten::copy_", copy);
  return target;
}

// One operator in each direction, as on a GPU, unless the CPU's kernel cannot.
at::Tensor attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                     const std::optional<at::Tensor>& mask, double dropout, bool causal,
                     std::optional<double> scale, bool /*grouped*/) {
  if (mask || dropout > 0 || query.numel() == 0) {
    return std::get<0>(at::_scaled_dot_product_attention_math(query, key, value, mask, dropout,
                                                              causal, {}, scale));
  }
  return std::get<0>(
      at::_scaled_dot_product_flash_attention_for_cpu(query, key, value, 0, causal, {}, scale));
}

// Lets set_data() move a parameter between the host and the device.
bool may_share_identity(const at::Tensor& /*tensor*/, const at::Tensor& /*other*/) { return true; }

// LibTorch would break some of these up for a device that it does not know. CUDA runs them whole.
bool has_kernel_on_a_gpu(const c10::OperatorHandle& op) {
  const std::string& name = op.operator_name().name;
  return name.starts_with("aten::") &&
         (op.hasKernelForDispatchKey(c10::DispatchKey::CPU) ||
          name.starts_with("aten::_foreach_") ||
          ((name == "aten::convolution" || name == "aten::convolution_backward") &&
           op.operator_name().overload_name.empty()));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("empty.memory_format", new_empty);
  m.impl("empty_strided", new_strided);
  m.impl("resize_", resize);
  m.impl("_copy_from", copy_from);
  m.impl("as_strided", at::native::as_strided_tensorimpl);
  m.impl("view", at::native::view);
  m.impl("_reshape_alias", at::native::_reshape_alias);
  m.impl("unfold", at::native::unfold);
  m.impl("record_stream", [](at::Tensor&, at::Stream) {});
  m.impl("scaled_dot_product_attention", attention);
  m.impl("_has_compatible_shallow_copy_type", may_share_identity);

  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (op && has_kernel_on_a_gpu(*op) &&
        !op->hasKernelForDispatchKey(c10::DispatchKey::PrivateUse1))
      m.impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<run_on_host>());
  }
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, m) {
  m.impl("scaled_dot_product_attention", attention);
  m.impl("_has_compatible_shallow_copy_type", may_share_identity);
}

}  // namespace
}  // namespace trainer::simulator
