#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include "ops/norm_kernel.h"

namespace trainer::norm {
namespace {

constexpr int kThreads = 256;

unsigned blocks_for(int64_t threads) {
  return static_cast<unsigned>((threads + kThreads - 1) / kThreads);
}

template <Pass kPass, class T>
__global__ void normalize(Problem<T> problem, int64_t chunks) {
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (thread < chunks * problem.channels) run_thread<kPass>(problem, chunks, thread);
}

__global__ void settle(Settlement settlement) {
  const int64_t channel = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (channel < settlement.channels) settlement(channel);
}

}  // namespace

template <class T>
void launch(Pass pass, const Problem<T>& problem, int64_t chunks) {
  with_constant(pass, [&](auto constant) {
    normalize<decltype(constant)::value>
        <<<blocks_for(chunks * problem.channels), kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            problem, chunks);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

void launch(const Settlement& settlement) {
  settle<<<blocks_for(settlement.channels), kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      settlement);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

template void launch(Pass, const Problem<float>&, int64_t);
template void launch(Pass, const Problem<c10::Half>&, int64_t);
template void launch(Pass, const Problem<c10::BFloat16>&, int64_t);

}  // namespace trainer::norm
