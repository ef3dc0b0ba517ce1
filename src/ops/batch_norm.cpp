#include "trainer/ops/batch_norm.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/cpu/sums.h"
#include "ops/cpu_tensors.h"
#include "ops/norm_kernel.h"
#include "ops/simd/batch_norm.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor pixel_major(const at::Tensor& maps) {
  return maps.defined() ? maps.contiguous(at::MemoryFormat::ChannelsLast) : maps;
}

// norm::Problem, in tensors.
struct NormMaps {
  at::Tensor input;
  Activation activation;
  at::Tensor table;
  at::Tensor other{};
  at::Tensor upstream{};
  at::Tensor result{};
  at::Tensor residual_gradient{};

  int64_t channels() const { return input.size(1); }
  int64_t rows() const { return input.numel() / channels(); }

  // Enough threads to fill a GPU.
  int64_t chunks() const {
    return std::max<int64_t>(std::min(rows() / 8, (1 << 18) / channels()), 1);
  }

  template <class T>
  norm::Problem<T> problem(float* sums) const {
    const auto data = [](const at::Tensor& map) {
      return static_cast<T*>(map.defined() ? map.data_ptr() : nullptr);
    };
    return {rows(),
            channels(),
            activation,
            data(input),
            table.data_ptr<float>(),
            data(other),
            data(upstream),
            data(result),
            data(residual_gradient),
            sums};
  }

  template <class T>
  void run_threads(norm::Pass pass, float* sums) const {
    const norm::Problem<T> all = problem<T>(sums);
#ifdef TRAINER_CUDA
    if (input.is_cuda()) return norm::launch(pass, all, chunks());
#endif
    norm::with_constant(pass, [&, count = chunks()](auto constant) {
      for (int64_t thread = 0; thread < count * all.channels; ++thread)
        norm::run_thread<constant()>(all, count, thread);
    });
  }

  void run_threads(norm::Pass pass, float* sums) const {
    switch (input.scalar_type()) {
      case at::kHalf: return run_threads<at::Half>(pass, sums);
      case at::kBFloat16: return run_threads<at::BFloat16>(pass, sums);
      default: return run_threads<float>(pass, sums);
    }
  }

  void run_vectors(norm::Pass pass, cpu::Range part, float* sums) const {
    simd::normalize(pass, type_of(input), problem<void>(sums), part.begin, part.end);
  }

  void run(norm::Pass pass) const {
    if (!suits_simd_kernels(input)) return run_threads(pass, nullptr);
    cpu::for_rows(rows(), channels(), [&](cpu::Range part) { run_vectors(pass, part, nullptr); });
  }

  /// [2, channels]
  at::Tensor sum(norm::Pass pass) const {
    if (!suits_simd_kernels(input)) {
      const at::Tensor sums = at::zeros({chunks(), 2, channels()}, table.options());
      run_threads(pass, sums.data_ptr<float>());
      return sums.sum(0);
    }
    at::Tensor total = at::empty({2, channels()}, table.options());
    cpu::sum_over_rows(rows(), channels(), total.numel(), total.data_ptr<float>(),
                       [&](cpu::Range part, float* sums) { run_vectors(pass, part, sums); });
    return total;
  }

  void settle(const norm::Settlement& settlement) const {
#ifdef TRAINER_CUDA
    if (input.is_cuda()) return norm::launch(settlement);
#endif
    for (int64_t c = 0, count = channels(); c < count; ++c) settlement(c);
  }
};

struct FusedBatchNorm : torch::autograd::Function<FusedBatchNorm> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const at::Tensor& bias,
                            const std::optional<at::Tensor>& residual, const NormState& state,
                            Activation activation) {
    const NormMaps maps{.input = input,
                        .activation = activation,
                        .table = at::empty({norm::kRows, input.size(1)}, weight.options()),
                        .other = residual.value_or(at::Tensor()),
                        .result = at::empty_like(input)};
    const at::Tensor sums = state.learns ? maps.sum(norm::Pass::kStatistics) : at::Tensor();
    const at::Tensor first_row = input.as_strided({maps.channels()}, {1}).to(at::kFloat);
    maps.settle({maps.rows(), maps.channels(), state.learns, data_or_null<float>(sums),
                 maps.table.data_ptr<float>(), first_row.data_ptr<float>(),
                 weight.data_ptr<float>(), bias.data_ptr<float>(),
                 state.running_mean.data_ptr<float>(), state.running_variance.data_ptr<float>(),
                 state.momentum, state.eps});
    maps.run(norm::Pass::kForward);

    const bool needs_output = residual && activation != Activation::kNone;
    context->save_for_backward({input, maps.table, needs_output ? maps.result : at::Tensor()});
    context->saved_data["activation"] = static_cast<int64_t>(activation);
    context->saved_data["learns"] = state.learns;
    context->saved_data["adds"] = residual.has_value();
    return maps.result;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const NormMaps maps{
        .input = saved[0],
        .activation = static_cast<Activation>(context->saved_data["activation"].toInt()),
        .table = saved[1],
        .other = saved[2],
        .upstream = pixel_major(gradients[0]),
        .result = at::empty_like(saved[0]),
        .residual_gradient = saved[2].defined() ? at::empty_like(saved[0]) : at::Tensor()};
    const at::Tensor sums = maps.sum(norm::Pass::kGradientSums);
    const at::Tensor weight_gradient = at::empty_like(sums[1]);
    maps.settle({.rows = maps.rows(),
                 .channels = maps.channels(),
                 .learns = context->saved_data["learns"].toBool(),
                 .sums = sums.data_ptr<float>(),
                 .table = maps.table.data_ptr<float>(),
                 .weight_gradient = weight_gradient.data_ptr<float>()});
    maps.run(norm::Pass::kBackward);
    const bool passes_through = context->saved_data["adds"].toBool() && !saved[2].defined();
    return {maps.result, weight_gradient,
            sums[0],     passes_through ? maps.upstream : maps.residual_gradient,
            {},          {}};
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

}  // namespace

at::Tensor batch_norm_act(const at::Tensor& input, const NormState& state, Activation activation,
                          const at::Tensor& residual) {
  const bool fuses = uses(FastPath::kBatchNorm) && can_fuse(input, activation, residual) &&
                     input.is_contiguous(at::MemoryFormat::ChannelsLast) &&
                     (input.is_cuda() || suits_simd_kernels(input));
  return (fuses ? fused_batch_norm_act : batch_norm_act_reference)(input, state, activation,
                                                                   residual);
}

at::Tensor fused_batch_norm_act(const at::Tensor& input, const NormState& state,
                                Activation activation, const at::Tensor& residual) {
  TORCH_CHECK(can_fuse(input, activation, residual), "these steps cannot be fused");
  TORCH_CHECK(input.size(1) == state.weight.numel(), "BatchNorm of ", state.weight.numel(),
              " channels cannot take ", input.sizes());
  return FusedBatchNorm::apply(pixel_major(input), state.weight, state.bias,
                               if_defined(pixel_major(residual)), state, activation);
}

at::Tensor batch_norm_act_reference(const at::Tensor& input, const NormState& state,
                                    Activation activation, const at::Tensor& residual) {
  const at::Tensor normalized =
      at::batch_norm(input, state.weight, state.bias, state.running_mean, state.running_variance,
                     state.learns, state.momentum, state.eps, /*cudnn_enabled=*/true);
  return activate(residual.defined() ? normalized.add_(residual) : normalized, activation);
}

}  // namespace trainer
