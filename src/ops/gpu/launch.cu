#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include "ops/gpu/launch.h"

namespace trainer::gpu {
namespace {

// As a grid constant, a list of parameters is indexed in place rather than copied for each thread.
template <class Kernel>
__global__ __launch_bounds__(kThreads, 2) void run(const __grid_constant__ Kernel kernel) {
  if constexpr (requires { typename Kernel::Shared; }) {
    __shared__ typename Kernel::Shared shared;
    kernel(shared);
  } else {
    kernel();
  }
}

template <class Kernel>
void queue(const Kernel* kernel) {
  run<<<static_cast<unsigned>(kernel->blocks()), kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      *kernel);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

}  // namespace

void launch_any(AnyKernel kernel) {
  std::visit([](const auto* chosen) { queue(chosen); }, kernel);
}

}  // namespace trainer::gpu
