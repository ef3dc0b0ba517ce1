#include "trainer/dist/sync_batch_norm.h"

#include <torch/csrc/autograd/custom_function.h>

namespace trainer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Saved : torch::CustomClassHolder {
  Group group;
  double eps = 0;
};

// Shapes a vector of channels to broadcast against `input`.
at::Tensor per_channel(const at::Tensor& values, const at::Tensor& input) {
  std::vector<int64_t> shape(input.dim(), 1);
  shape[1] = -1;
  return values.view(shape);
}

double values_per_channel(const at::Tensor& input, const Group& group) {
  const int64_t count = input.numel() / input.size(1) * group.size();
  return static_cast<double>(count);
}

struct SyncBatchNorm : torch::autograd::Function<SyncBatchNorm> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const at::Tensor& bias,
                            const RunningStatistics& running, double eps, const Group& group) {
    // The ranks exchange means and variances: sums of squares would lose precision.
    // The scratch copies make the kernel answer in float32 even under AMP.
    const auto [own_mean, own_variance] =
        at::batch_norm_update_stats(input, running.mean.clone(), running.variance.clone(), 0);
    const at::Tensor all = group.gather(at::stack({own_mean, own_variance}));
    const at::Tensor mean = all.select(1, 0).mean(0);
    const at::Tensor variance = (all.select(1, 1) + (all.select(1, 0) - mean).square()).mean(0);

    const double count = values_per_channel(input, group);
    running.mean.lerp_(mean, running.momentum);
    running.variance.lerp_(variance * (count / (count - 1)), running.momentum);

    context->save_for_backward({input, weight, mean, variance});
    const auto saved = c10::make_intrusive<Saved>();
    saved->group = group;
    saved->eps = eps;
    context->saved_data["saved"] = c10::IValue::make_capsule(saved);
    return std::get<0>(
        at::native_batch_norm(input, weight, bias, mean, variance, /*training=*/false, 0, eps));
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list tensors = context->get_saved_variables();
    const at::Tensor& input = tensors[0];
    const at::Tensor& weight = tensors[1];
    const at::Tensor& mean = tensors[2];
    const auto saved =
        c10::static_intrusive_pointer_cast<Saved>(context->saved_data["saved"].toCapsule());
    const at::Tensor inverse_std = (tensors[3] + saved->eps).rsqrt();

    // First as if the statistics were constants. The weight's and bias's gradients are then this
    // rank's sums of grad * normalised and of grad, which the input's gradient needs of all ranks.
    const auto [direct, weight_grad, bias_grad] = at::native_batch_norm_backward(
        gradients[0], input, weight, mean, tensors[3], mean, inverse_std, /*train=*/false,
        saved->eps, {true, true, true});
    const at::Tensor sums = at::stack({weight_grad, bias_grad});
    saved->group.sum(sums);
    const at::Tensor through =
        sums * (weight * inverse_std / values_per_channel(input, saved->group));
    direct
        .addcmul_(input - per_channel(mean, input), per_channel(through[0] * inverse_std, input),
                  -1)
        .sub_(per_channel(through[1], input));
    return {direct, weight_grad, bias_grad, at::Tensor(), at::Tensor(), at::Tensor()};
  }
};

}  // namespace

at::Tensor sync_batch_norm(const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor& bias, const RunningStatistics& running, double eps,
                           const Group& group) {
  return SyncBatchNorm::apply(input, weight, bias, running, eps, group);
}

}  // namespace trainer
