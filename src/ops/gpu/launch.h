#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <variant>

#include "ops/gpu/aggregation.h"
#include "ops/gpu/batch_norm.h"
#include "ops/gpu/channel_gate.h"
#include "ops/gpu/gelu.h"
#include "ops/gpu/layer_norm.h"
#include "ops/gpu/max_pool.h"
#include "ops/gpu/update.h"
#include "ops/gpu/upload.h"

namespace trainer::gpu {

template <class... Kernel>
struct Kernels {
  using Any = std::variant<const Kernel*...>;

  template <class... More>
  Kernels<Kernel..., More...> operator+(Kernels<More...>) const;
};

template <class T>
using AggregationKernels =
    Kernels<Aggregate<aggregation::Pass::kForward, T>, Aggregate<aggregation::Pass::kValuesGrad, T>,
            Aggregate<aggregation::Pass::kWeightsGrad, T>>;

template <class T>
using KernelsOf = decltype(Kernels<BatchNormPass<norm::Pass::kStatistics, T>,
                                   BatchNormPass<norm::Pass::kForward, T>,
                                   BatchNormPass<norm::Pass::kGradientSums, T>,
                                   BatchNormPass<norm::Pass::kBackward, T>, AddAndNorm<T, T>,
                                   AddAndNormBackward<T, T>, GeluBackward<T>, PoolMaxima<T>,
                                   MaxPoolBackward<T>, SumPixels<T>, ScalePixels<T>, Upload<T>>() +
                           AggregationKernels<T>());

/// Under autocast, a residual stream often stays in float32.
template <class T>
using MixedKernelsOf =
    decltype(KernelsOf<T>() + Kernels<AddAndNorm<float, T>, AddAndNormBackward<float, T>>());

template <class... Formula>
Kernels<Update<Formula>...> update_kernels(std::variant<Formula...>);

using AnyKernel = decltype(KernelsOf<float>() + MixedKernelsOf<c10::Half>() +
                           MixedKernelsOf<c10::BFloat16>() + AggregationKernels<double>() +
                           update_kernels(formula::Any()) + Kernels<FinishNorm, AddUpSpans>())::Any;

/// Queues a copy of the kernel on the current stream, as blocks() blocks of kThreads threads.
/// launch.cu implements it, and launch_absent.cpp stands in for CPU builds.
void launch_any(AnyKernel kernel);

template <class Kernel>
void launch(const Kernel& kernel) {
  if (kernel.blocks() > 0) launch_any(&kernel);
}

}  // namespace trainer::gpu
