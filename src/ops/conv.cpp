#include "trainer/ops/conv.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/conv_method.h"
#include "ops/cpu_tensors.h"
#include "ops/fast_kernels.h"
#include "ops/fused_conv.h"
#include "ops/gradient_slot.h"
#include "ops/simd/rows.h"
#include "ops/zero_padding.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::MemoryFormat layout_for(const at::Tensor& weight) {
  return weight.dim() == 4 ? kPixelMajor : at::MemoryFormat::Contiguous;
}

// A convolution as one of our kernels takes it.
struct ConvCall : torch::CustomClassHolder {
  ConvCall(const at::Tensor& given, const at::Tensor& weight, ConvGeometry geometry,
           ConvMethod method)
      : kernels(kernels_of(method)), layout(layout_for(weight)) {
    input = given.to(product_type(given));
    // Without padding, a tap's few channels and its neighbours' are one run.
    if (&kernels == &cpu::kDirect && geometry.padding > 0 && geometry.groups == 1 &&
        weight.size(1) < 8)
      input = with_zeros_around(input, std::exchange(geometry.padding, 0));
    input = input.contiguous(layout);
    shape = conv_shape(input, weight, geometry);
    if (&kernels == &cpu::kDirect) merged_groups = groups_to_merge(shape);
    shape.groups /= merged_groups;
    output_sizes = input.sizes().vec();
    output_sizes.back() = shape.outputs;
    if (weight.dim() == 4)
      output_sizes = {shape.batch, shape.outputs, shape.out_height(), shape.out_width()};
  }

  /// Whether the kernel can fuse the addition of this tensor.
  bool takes(const at::Tensor& addend) const {
    return !addend.defined() || (suits_simd_kernels(addend) && addend.sizes() == output_sizes);
  }

  at::Tensor empty_output(const at::Tensor& addend) const {
    return at::empty(output_sizes,
                     input.options().dtype(addend.defined() ? at::result_type(input, addend)
                                                            : input.scalar_type()),
                     layout);
  }

  at::Tensor laid_out(const at::Tensor& tensor) const {
    return tensor.defined() ? tensor.contiguous(layout) : tensor;
  }

  /// Merged groups get a block-diagonal weight.
  at::Tensor kernel_weight(const at::Tensor& weight) const {
    if (merged_groups == 1) return laid_out(weight);
    const at::Tensor blocks =
        weight.permute({0, 2, 3, 1}).reshape({shape.groups, merged_groups, -1, 1, weight.size(1)});
    const at::Tensor diagonal = at::eye(merged_groups).view({merged_groups, 1, merged_groups, 1});
    return laid_out((blocks * diagonal)
                        .reshape({shape.outputs, shape.kernel, shape.kernel, -1})
                        .permute({0, 3, 1, 2}));
  }

  const cpu::ConvKernels& kernels;
  at::MemoryFormat layout;
  at::Tensor input;
  cpu::ConvShape shape;
  int64_t merged_groups = 1;
  std::vector<int64_t> output_sizes;
};

struct SimdConv : torch::autograd::Function<SimdConv> {
  // The results are the output and, for a residual connection, the input.
  static variable_list forward(AutogradContext* context, const at::Tensor& input,
                               const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                               const std::optional<at::Tensor>& addend,
                               const c10::intrusive_ptr<ConvCall>& call, Activation activation,
                               bool records) {
    const at::Tensor added = addend.value_or(at::Tensor());
    at::Tensor output = call->empty_output(added);
    const at::Tensor unactivated =
        records && activation != Activation::kNone ? at::empty_like(output) : at::Tensor();
    call->kernels.forward(call->shape, values_of(input), weight.data_ptr<float>(), nullptr,
                          {values_of(output), data_or_null(bias.value_or(at::Tensor())),
                           values_of(added), activation, values_of(unactivated)});
    call->input.reset();  // autograd frees what it saves as soon as it can
    context->save_for_backward({input, weight, unactivated});
    context->saved_data["call"] = c10::IValue::make_capsule(call);
    context->saved_data["activation"] = static_cast<int64_t>(activation);
    context->saved_data["has_bias"] = bias.has_value();
    context->saved_data["adds"] = addend.has_value();
    context->set_materialize_grads(false);
    return {output, input};
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& input = saved[0];
    const at::Tensor& weight = saved[1];
    const auto call =
        c10::static_intrusive_pointer_cast<ConvCall>(context->saved_data["call"].toCapsule());
    const cpu::ConvShape& shape = call->shape;
    const auto activation = static_cast<Activation>(context->saved_data["activation"].toInt());
    variable_list results(7);
    results[0] = gradients[1];
    if (!gradients[0].defined()) return results;

    // One pass undoes the activation, rounds to the products' type and sums for the bias.
    const at::Tensor given = call->laid_out(gradients[0]);
    const bool changes = activation != Activation::kNone || given.dtype() != input.dtype();
    const at::Tensor upstream = changes ? at::empty_like(given, input.dtype()) : given;
    if (context->saved_data["has_bias"].toBool())
      results[2] = at::empty(shape.outputs, weight.options());
    if (changes || results[2].defined()) {
      const int64_t channels = shape.outputs;
      cpu::sum_over_rows(shape.out_pixels(), channels, results[2].defined() ? channels : 0,
                         data_or_null(results[2]), [&](cpu::Range rows, float* sums) {
                           const int64_t at = rows.begin * channels;
                           simd::undo_activation(
                               {rows.size(), channels}, activation, values_of(saved[2]) + at,
                               values_of(given) + at,
                               changes ? values_of(upstream) + at : simd::Values(),
                               results[2].defined() ? sums : nullptr);
                         });
    }
    if (context->saved_data["adds"].toBool())
      results[3] = activation == Activation::kNone ? given : upstream;

    if (context->needs_input_grad(1)) {
      results[1] = gradient_slot(weight);
      call->kernels.weight_gradient(shape, values_of(upstream), values_of(input),
                                    results[1].data_ptr<float>());
    }
    if (context->needs_input_grad(0)) {
      const at::Tensor bypass = call->laid_out(gradients[1]);
      results[0] = at::empty_like(input);
      call->kernels.input_gradient(shape, values_of(upstream), weight.data_ptr<float>(),
                                   {.result = values_of(results[0]), .addend = values_of(bypass)});
    }
    return results;
  }
};

at::Tensor end_with(const at::Tensor& output, const ConvEpilogue& ending) {
  return activate(ending.addend.defined() ? output + ending.addend : output, ending.activation);
}

at::Tensor libtorch_conv(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                         const ConvGeometry& geometry) {
  if (weight.dim() == 2) return at::linear(input, weight, bias);
  if (input.is_cpu() && product_type(input) == at::kHalf && uses(FastPath::kConvolution)) {
    // In float16, oneDNN takes the weight's gradient with its slow reference code. Widening rounded
    // operands gives the same products.
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    const auto rounded = [](const at::Tensor& operand) {
      return operand.defined() ? operand.to(at::kHalf).to(at::kFloat) : operand;
    };
    return conv2d(rounded(input), rounded(weight), rounded(bias), geometry).to(at::kHalf);
  }
  return at::conv2d(input, weight, bias, geometry.stride, geometry.padding, 1, geometry.groups);
}

}  // namespace

at::Tensor fused_conv(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                      const ConvGeometry& geometry, const ConvEpilogue& ending,
                      std::optional<ConvMethod> method, at::Tensor* shortcut) {
  if (!method) method = choose_conv_method(input, weight, geometry);
  const bool plain_bias =
      !bias.defined() || (in_host_floats(bias) && bias.sizes() == weight.size(0));
  if (method == ConvMethod::kLibTorch || !plain_bias ||
      !suits_conv_kernels(input, weight, geometry))
    return end_with(libtorch_conv(input, weight, bias, geometry), ending);
  const auto call = c10::make_intrusive<ConvCall>(input, weight, geometry, *method);
  if (!call->takes(ending.addend))
    return end_with(fused_conv(input, weight, bias, geometry, {}, method, shortcut), ending);
  const bool passes_input = shortcut != nullptr && call->input.is_same(*shortcut);
  const variable_list results =
      SimdConv::apply(at::Tensor(call->input), call->kernel_weight(weight),
                      if_defined(bias.defined() ? bias.contiguous() : bias),
                      if_defined(call->laid_out(ending.addend)), call, ending.activation,
                      at::GradMode::is_enabled());
  if (passes_input) *shortcut = results[1];
  return results[0];
}

at::Tensor conv2d(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  const ConvGeometry& geometry, std::optional<ConvMethod> method) {
  return fused_conv(input, weight, bias, geometry, {}, method);
}

at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
  return weight.dim() == 2 ? fused_conv(input, weight, bias, {}, {})
                           : at::linear(input, weight, bias);
}

at::Tensor PackedConv::operator()(const at::Tensor& input, const at::Tensor& like,
                                  const Source& source, const ConvGeometry& geometry,
                                  const ConvEpilogue& ending) {
  const ConvMethod method = choose_packed_conv_method(input, like, geometry);
  std::optional<ConvCall> own;
  if (method != ConvMethod::kLibTorch) own.emplace(input, like, geometry, method);
  const std::tuple layout{method, product_type(input),
                          own ? own->kernels.packed_words(own->shape) : 0,
                          own ? own->shape.padding : 0};
  const bool stale = !weight_.defined() || layout != layout_;
  if (stale) std::tie(weight_, bias_) = source();
  layout_ = layout;
  if (!own) {
    if (stale) weight_ = weight_.to(product_type(input));
    return end_with(libtorch_conv(input, weight_, bias_, geometry), ending);
  }
  const ConvCall& call = *own;
  if (stale) {
    const at::Tensor weight = call.kernel_weight(weight_);
    weight_ = at::empty(call.kernels.packed_words(call.shape), weight.options());
    call.kernels.pack(call.shape, weight.data_ptr<float>(), weight_.data_ptr<float>());
  }
  if (!call.takes(ending.addend))
    return end_with((*this)(input, like, source, geometry, {}), ending);
  const at::Tensor addend = call.laid_out(ending.addend);
  at::Tensor output = call.empty_output(addend);
  call.kernels.forward(
      call.shape, values_of(call.input), nullptr, weight_.data_ptr<float>(),
      {values_of(output), data_or_null(bias_), values_of(addend), ending.activation});
  return output;
}

}  // namespace trainer
