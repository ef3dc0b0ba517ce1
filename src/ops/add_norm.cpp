#include "ops/add_norm.h"

#include <torch/csrc/autograd/custom_function.h>

#include "device/device.h"
#include "ops/cpu_tensors.h"
#include "ops/gpu_tensors.h"

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::ScalarType branch_type(const at::Tensor& stream) {
  return Autocast::current(stream.device()).value_or(stream.scalar_type());
}

gpu::Tiling row_tiling(const at::Tensor& stream) {
  return {stream.numel() / stream.size(-1), stream.size(-1), /*whole_rows=*/true};
}

gpu::BranchScales branch_scales(const at::Tensor& samples, const at::Tensor& gamma,
                                const gpu::Tiling& tiling) {
  return {gpu::address_of(samples), samples.defined() ? tiling.rows / samples.numel() : 1,
          gpu::address_of(gamma)};
}

template <class Use>
void with_stream_types(const at::Tensor& stream, const at::Tensor& branch, const Use& use) {
  gpu::with_type(branch.scalar_type(), [&]<class T>(T) {
    if (stream.scalar_type() == at::kFloat) return use(float{}, T());
    use(T(), T());
  });
}

struct AddNorm : torch::autograd::Function<AddNorm> {
  static variable_list forward(AutogradContext* context, const at::Tensor& shortcut,
                               const at::Tensor& weight, const at::Tensor& bias,
                               const std::optional<at::Tensor>& branch,
                               const std::optional<at::Tensor>& given_gamma,
                               const std::optional<at::Tensor>& given_scales, double eps) {
    using gpu::address_of;
    const gpu::Tiling tiling = row_tiling(shortcut);
    const at::Tensor scales = given_scales.value_or(at::Tensor());
    const at::Tensor gamma = given_gamma.value_or(at::Tensor());
    const at::Tensor sum = branch ? at::empty_like(shortcut) : shortcut;
    const at::Tensor normalized = at::empty_like(shortcut, branch_type(shortcut));
    const at::Tensor statistics = at::empty({tiling.rows, 2}, weight.options());
    with_stream_types(sum, normalized, [&]<class Stream, class T>(Stream, T) {
      gpu::launch(gpu::AddAndNorm<Stream, T>{
          tiling, address_of<Stream>(shortcut), address_of<T>(branch.value_or(at::Tensor())),
          branch_scales(scales, gamma, tiling), address_of(weight), address_of(bias),
          static_cast<float>(eps), branch ? address_of<Stream>(sum) : nullptr,
          address_of<T>(normalized), address_of(statistics)});
    });
    const bool gamma_learns = gamma.defined() && gamma.requires_grad();
    context->save_for_backward({sum, statistics, weight, scales, gamma,
                                gamma_learns ? branch.value_or(at::Tensor()) : at::Tensor()});
    context->saved_data["adds"] = branch.has_value();
    context->saved_data["type"] = normalized.scalar_type();
    context->set_materialize_grads(false);
    return {normalized, sum};
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    using gpu::address_of;
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& sum = saved[0];
    const gpu::Tiling tiling = row_tiling(sum);
    const at::Tensor upstream =
        gradients[0].defined() ? gpu::tileable(gradients[0])
                               : at::zeros_like(sum, context->saved_data["type"].toScalarType());
    const at::Tensor bypass = gpu::tileable(gradients[1]);
    const at::Tensor of_shortcut = at::empty_like(sum);
    const at::Tensor of_branch =
        context->saved_data["adds"].toBool() ? at::empty_like(upstream) : at::Tensor();
    const at::Tensor& branch = saved[5];
    const at::Tensor parts =
        at::empty({tiling.chunks, branch.defined() ? 3 : 2, tiling.channels}, saved[2].options());
    with_stream_types(sum, upstream, [&]<class Stream, class T>(Stream, T) {
      gpu::launch(gpu::AddAndNormBackward<Stream, T>{
          tiling, address_of<Stream>(sum), address_of(saved[1]), address_of(saved[2]),
          branch_scales(saved[3], saved[4], tiling), address_of<T>(branch), address_of<T>(upstream),
          address_of<Stream>(bypass), address_of<Stream>(of_shortcut), address_of<T>(of_branch),
          address_of(parts)});
    });
    const at::Tensor sums = parts.sum(0);
    return {of_shortcut, sums[0], sums[1], of_branch, branch.defined() ? sums[2] : at::Tensor(),
            {},          {}};
  }
};

}  // namespace

bool suits_add_norm_kernels(const PendingSum& input, const at::Tensor& weight) {
  const at::Tensor& stream = input.shortcut;
  if (!gpu::suits_kernels(stream) || weight.scalar_type() != at::kFloat ||
      weight.sizes() != stream.size(-1) || weight.numel() % gpu::kWidth != 0 ||
      weight.numel() > int64_t{gpu::kThreads} * gpu::kWidth) {
    return false;
  }
  // A float32 gamma makes the sum float32, which a narrower stream could not hold.
  if (input.gamma.defined() &&
      (stream.scalar_type() != at::kFloat || input.gamma.scalar_type() != at::kFloat))
    return false;
  const at::ScalarType type = branch_type(stream);
  return (stream.scalar_type() == at::kFloat || stream.scalar_type() == type) &&
         (!input.branch.defined() ||
          (input.branch.scalar_type() == type && input.branch.sizes() == stream.sizes()));
}

NormedBranch run_add_norm_kernels(const PendingSum& input, const at::Tensor& weight,
                                  const at::Tensor& bias, double eps) {
  using gpu::tileable;
  const at::Tensor scales = input.scales.defined() ? input.scales.to(at::kFloat) : input.scales;
  const variable_list results =
      AddNorm::apply(tileable(input.shortcut), tileable(weight), tileable(bias),
                     if_defined(tileable(input.branch)), if_defined(tileable(input.gamma)),
                     if_defined(scales), eps);
  return {results[0], results[1]};
}

}  // namespace trainer
