#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include "ops/aggregation_kernel.h"

namespace trainer::aggregation {
namespace {

constexpr int kThreads = 256;

// Adjacent threads take adjacent kernels, and so read adjacent memory.
template <Pass kPass, class T>
__global__ void aggregate(Shape shape, const T* first, const T* second, T* result) {
  const int64_t item = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (item >= shape.pixels * shape.kernels) return;
  compute<kPass, 1>(shape, Pixel(shape, item / shape.kernels),
                    static_cast<int>(item % shape.kernels), first, second, result);
}

}  // namespace

template <Pass kPass, class T>
void launch(const Shape& shape, const T* first, const T* second, T* result) {
  const auto blocks =
      static_cast<unsigned>((shape.pixels * shape.kernels + kThreads - 1) / kThreads);
  aggregate<kPass>
      <<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(shape, first, second, result);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

#define TRAINER_INSTANTIATE(T)                                                   \
  template void launch<Pass::kForward>(const Shape&, const T*, const T*, T*);    \
  template void launch<Pass::kValuesGrad>(const Shape&, const T*, const T*, T*); \
  template void launch<Pass::kWeightsGrad>(const Shape&, const T*, const T*, T*);
TRAINER_INSTANTIATE(float)
TRAINER_INSTANTIATE(double)
TRAINER_INSTANTIATE(c10::Half)
TRAINER_INSTANTIATE(c10::BFloat16)

}  // namespace trainer::aggregation
