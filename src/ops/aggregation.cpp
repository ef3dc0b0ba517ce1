#include "ops/aggregation.h"

#include <ATen/Dispatch.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/aggregation_kernel.h"
#include "ops/fast_kernels.h"
#include "ops/gpu_tensors.h"

namespace trainer {
namespace {

using aggregation::kTaps;
using aggregation::Pass;
using aggregation::Shape;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

template <Pass kPass, int kLanes, class T>
void run_on_cpu(const Shape& shape, const T* first, const T* second, T* result) {
  if constexpr (kLanes > 1) {
    if (shape.kernels / shape.groups % kLanes != 0)
      return run_on_cpu<kPass, kLanes / 2>(shape, first, second, result);
  }
  at::parallel_for(0, shape.pixels, /*grain_size=*/64, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const aggregation::Pixel pixel(shape, index);
      for (int kernel = 0; kernel < shape.kernels; kernel += kLanes)
        aggregation::compute<kPass, kLanes>(shape, pixel, kernel, first, second, result);
    }
  });
}

template <Pass kPass, class T>
void run_typed(const Shape& shape, const at::Tensor& first, const at::Tensor& second,
               const at::Tensor& result) {
  if (accelerator::holds(result)) {
    return gpu::launch(gpu::Aggregate<kPass, T>{
        shape, gpu::address_of<T>(first), gpu::address_of<T>(second), gpu::address_of<T>(result)});
  }
  run_on_cpu<kPass, std::is_same_v<T, float> ? 8 : 2>(
      shape, first.const_data_ptr<T>(), second.const_data_ptr<T>(), result.data_ptr<T>());
}

template <Pass kPass>
at::Tensor run(const Shape& shape, const at::Tensor& first, const at::Tensor& second,
               at::IntArrayRef result_sizes) {
  at::Tensor result = at::empty(result_sizes, first.options());
  if (shape.pixels == 0) return result;
  AT_DISPATCH_FLOATING_TYPES_AND2(
      at::kHalf, at::kBFloat16, first.scalar_type(), "aggregation",
      [&] { run_typed<kPass, scalar_t>(shape, first, second, result); });
  return result;
}

// Takes values [N, H, W, C] and weights [N, H, W, 9, K], both contiguous.
struct Aggregation : torch::autograd::Function<Aggregation> {
  static Shape shape_of(const at::Tensor& values, const at::Tensor& weights, int64_t groups) {
    const auto side = [&](int dim) { return static_cast<int>(values.size(dim)); };
    return {values.numel() / side(3), side(1), side(2), side(3), static_cast<int>(weights.size(4)),
            static_cast<int>(groups)};
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& values,
                            const at::Tensor& weights, int64_t groups) {
    context->save_for_backward({values, weights});
    context->saved_data["groups"] = groups;
    return run<Pass::kForward>(shape_of(values, weights, groups), values, weights, values.sizes());
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& values = saved[0];
    const at::Tensor& weights = saved[1];
    const Shape shape = shape_of(values, weights, context->saved_data["groups"].toInt());
    const at::Tensor upstream = gradients[0].contiguous();
    return {run<Pass::kValuesGrad>(shape, upstream, weights, values.sizes()),
            run<Pass::kWeightsGrad>(shape, upstream, values, weights.sizes()), at::Tensor()};
  }
};

}  // namespace

at::Tensor local_aggregation(const at::Tensor& values, const at::Tensor& weights, int64_t groups) {
  const int64_t kernels = weights.size(1) / kTaps;
  TORCH_CHECK(
      values.dim() == 4 && kernels > 0 && kernels % groups == 0 && values.size(1) % kernels == 0 &&
          weights.sizes() ==
              at::IntArrayRef({values.size(0), kernels * kTaps, values.size(2), values.size(3)}),
      "cannot aggregate values ", values.sizes(), " with weights ", weights.sizes());
  // Under autocast the weights come from a norm, in float32.
  const at::Tensor cast = weights.to(values.scalar_type());
  if (!uses(FastPath::kAggregation)) return local_aggregation_reference(values, cast, groups);
  return Aggregation::apply(
             values.permute({0, 2, 3, 1}).contiguous(),
             cast.unflatten(1, {kernels, kTaps}).permute({0, 3, 4, 2, 1}).contiguous(), groups)
      .permute({0, 3, 1, 2});
}

at::Tensor local_aggregation_reference(const at::Tensor& values, const at::Tensor& weights,
                                       int64_t groups) {
  const int64_t kernels = weights.size(1) / kTaps;
  const at::Tensor padded = at::constant_pad_nd(values, {1, 1, 1, 1})
                                .unflatten(1, {groups, values.size(1) / kernels, kernels / groups});
  const at::Tensor taps = weights.unflatten(1, {groups, 1, kernels / groups, kTaps});
  at::Tensor sum = at::zeros({}, values.options());
  for (int tap = 0; tap < kTaps; ++tap) {
    sum = sum + taps.select(4, tap) *
                    padded.narrow(4, tap / 3, values.size(2)).narrow(5, tap % 3, values.size(3));
  }
  return sum.flatten(1, 3);
}

}  // namespace trainer
