#include "ops/batch_norm.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/cpu_tensors.h"
#include "ops/fast_kernels.h"
#include "ops/gpu_tensors.h"
#include "ops/norm_maps.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor pixel_major(const at::Tensor& maps) { return gpu::tileable(maps, kPixelMajor); }

// The state that the forward and backward passes of one call share.
struct NormCall : torch::CustomClassHolder {
  /// Fills the table from this rank's parts, or from all ranks' totals. `complete` adds what is
  /// particular to the direction, and is told whether the sums are this rank's own.
  void finish(const NormMaps& maps, at::Tensor parts,
              const std::function<void(norm::Finishing&, bool own)>& complete) const {
    const auto step = [&](const at::Tensor& total, bool own) {
      const int64_t count = parts.defined() ? parts.size(0) : 0;
      norm::Finishing finishing{.rows = maps.rows(),
                                .channels = maps.channels(),
                                .backwards = maps.upstream.defined(),
                                .learns = learns,
                                .table = maps.address_of(maps.table),
                                .parts = maps.address_of(parts),
                                .part_count = count,
                                .ranks = own ? 1 : count,
                                .total = maps.address_of(total)};
      complete(finishing, own);
      maps.finish(finishing);
    };
    if (!learns || !extras.gather) return step({}, /*own=*/true);
    const at::Tensor total = at::empty({norm::kPartRows, maps.channels()}, parts.options());
    step(total, /*own=*/true);
    parts = extras.gather(total);
    step({}, /*own=*/false);
  }

  Activation activation = Activation::kNone;
  bool learns = false;
  bool adds = false;
  NormExtras extras;
};

struct FusedBatchNorm : torch::autograd::Function<FusedBatchNorm> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const at::Tensor& bias,
                            const std::optional<at::Tensor>& residual, const NormState& state,
                            const c10::intrusive_ptr<NormCall>& call) {
    NormMaps maps{.input = input,
                  .activation = call->activation,
                  .table = at::empty({norm::kRows, input.size(1)}, weight.options()),
                  .residual = residual.value_or(at::Tensor()),
                  .result = at::empty_like(input)};
    if (residual && call->activation != Activation::kNone) {
      maps.open = input.is_cpu()
                      ? maps.result
                      : at::empty(input.numel() / gpu::kWidth, input.options().dtype(at::kByte));
    }
    call->finish(maps, state.learns ? maps.run(norm::Pass::kStatistics) : at::Tensor(),
                 [&](norm::Finishing& finishing, bool /*own*/) {
                   finishing.weight = maps.address_of(weight);
                   finishing.bias = maps.address_of(bias);
                   finishing.running_mean = maps.address_of(state.running_mean);
                   finishing.running_variance = maps.address_of(state.running_variance);
                   finishing.batches = maps.address_of<int64_t>(call->extras.batches);
                   finishing.momentum = state.momentum;
                   finishing.eps = state.eps;
                 });
    maps.run(norm::Pass::kForward);
    context->save_for_backward({input, maps.table, maps.open});
    context->saved_data["call"] = c10::IValue::make_capsule(call);
    return maps.result;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const auto call =
        c10::static_intrusive_pointer_cast<NormCall>(context->saved_data["call"].toCapsule());
    const NormMaps maps{
        .input = saved[0],
        .activation = call->activation,
        .table = saved[1],
        .open = saved[2],
        .upstream = pixel_major(gradients[0]),
        .result = at::empty_like(saved[0]),
        .residual_gradient = saved[2].defined() ? at::empty_like(saved[0]) : at::Tensor()};
    const at::Tensor weight_gradient = at::empty(maps.channels(), maps.table.options());
    const at::Tensor bias_gradient = at::empty_like(weight_gradient);
    call->finish(maps, maps.run(norm::Pass::kGradientSums),
                 [&](norm::Finishing& finishing, bool own) {
                   if (!own) return;
                   finishing.weight_gradient = maps.address_of(weight_gradient);
                   finishing.bias_gradient = maps.address_of(bias_gradient);
                 });
    maps.run(norm::Pass::kBackward);
    const bool passes_through = call->adds && !maps.open.defined();
    return {maps.result,
            weight_gradient,
            bias_gradient,
            passes_through ? maps.upstream : maps.residual_gradient,
            {},
            {}};
  }
};

bool can_fuse(const at::Tensor& input, Activation activation, const at::Tensor& residual) {
  using enum Activation;
  const bool plain = activation == kNone || activation == kRelu;
  if (input.dim() != 4 || input.numel() == 0 || input.scalar_type() == at::kDouble) return false;
  if (residual.defined())
    return plain && residual.sizes() == input.sizes() && residual.dtype() == input.dtype();
  return plain || activation == kRelu6 || activation == kSilu || activation == kHardSwish;
}

bool has_norm_kernels(const at::Tensor& input) {
  return suits_simd_kernels(input) ||
         (gpu::suits_kernels(input) && input.size(1) % gpu::kWidth == 0);
}

}  // namespace

bool uses_batch_norm_kernels(const at::Tensor& input, Activation activation,
                             const at::Tensor& residual) {
  return uses(FastPath::kBatchNorm) && can_fuse(input, activation, residual) &&
         input.is_contiguous(kPixelMajor) && has_norm_kernels(input);
}

at::Tensor run_batch_norm_kernels(const at::Tensor& input, const NormState& state,
                                  Activation activation, const at::Tensor& residual,
                                  const NormExtras& extras) {
  TORCH_CHECK(input.size(1) == state.weight.numel(), "BatchNorm of ", state.weight.numel(),
              " channels cannot take ", input.sizes());
  const auto call = c10::make_intrusive<NormCall>();
  call->activation = activation;
  call->learns = state.learns;
  call->adds = residual.defined();
  call->extras = extras;
  return FusedBatchNorm::apply(pixel_major(input), state.weight, state.bias,
                               if_defined(pixel_major(residual)), state, call);
}

at::Tensor batch_norm_act(const at::Tensor& input, const NormState& state, Activation activation,
                          const at::Tensor& residual) {
  return uses_batch_norm_kernels(input, activation, residual)
             ? run_batch_norm_kernels(input, state, activation, residual, {})
             : batch_norm_act_reference(input, state, activation, residual);
}

at::Tensor batch_norm_act_reference(const at::Tensor& input, const NormState& state,
                                    Activation activation, const at::Tensor& residual) {
  const at::Tensor normalized =
      at::batch_norm(input, state.weight, state.bias, state.running_mean, state.running_variance,
                     state.learns, state.momentum, state.eps, /*cudnn_enabled=*/true);
  return activate(residual.defined() ? normalized.add_(residual) : normalized, activation);
}

}  // namespace trainer
