#include "device/cuda.h"

#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>
#include <fmt/format.h>

namespace trainer::cuda {

int device_count() { return c10::cuda::device_count(); }

std::string why_absent() { return "no NVIDIA GPU with a working driver was found"; }

std::string device_name(at::Device device) {
  return at::cuda::getDeviceProperties(device.index())->name;
}

void make_current(at::Device device) { c10::cuda::set_device(device.index()); }

void synchronize() { c10::cuda::device_synchronize(); }

int64_t peak_reserved_bytes(at::Device device) {
  return c10::cuda::CUDACachingAllocator::getDeviceStats(device.index()).reserved_bytes[0].peak;
}

std::string versions() {
  const int64_t cudnn = at::detail::getCUDAHooks().versionCuDNN();
  return fmt::format("CUDA {}.{}, cuDNN {}.{}.{}", CUDART_VERSION / 1000, CUDART_VERSION / 10 % 100,
                     cudnn / 10000, cudnn / 100 % 100, cudnn % 100);
}

std::function<void()> record_graph(const std::function<void()>& work) {
  synchronize();
  c10::cuda::CUDACachingAllocator::emptyCache();  // the graph has a pool of its own
  const c10::cuda::CUDAStreamGuard guard(c10::cuda::getStreamFromPool());
  at::Generator generator = at::cuda::detail::getDefaultCUDAGenerator();
  const at::Generator unrecorded = generator.clone();
  const auto pool = at::cuda::graph_pool_handle();
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  // Other threads go on allocating pinned memory, which a global capture would forbid.
  graph->capture_begin(pool, cudaStreamCaptureModeThreadLocal);
  std::exception_ptr failure;
  try {
    work();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  try {
    graph->capture_end();
  } catch (const std::exception&) {
    // LibTorch has left the generator and the allocator in the midst of capturing.
    generator.graphsafe_set_state(unrecorded);
    static_cast<void>(cudaGetLastError());
    c10::cuda::CUDACachingAllocator::endAllocateToPool(c10::cuda::current_device(), pool);
    if (!failure) throw;
  }
  if (failure) std::rethrow_exception(failure);
  return [graph] { graph->replay(); };
}

std::vector<at::Tensor> run_on_copy_stream(const std::function<std::vector<at::Tensor>()>& work) {
  // A process uses one GPU, so one stream serves.
  static const c10::cuda::CUDAStream copy_stream = c10::cuda::getStreamFromPool();
  const c10::cuda::CUDAStream compute_stream = c10::cuda::getCurrentCUDAStream();
  std::vector<at::Tensor> results;
  {
    const c10::cuda::CUDAStreamGuard guard(copy_stream);
    results = work();
  }
  at::cuda::CUDAEvent ready;
  ready.record(copy_stream);
  ready.block(compute_stream);
  // Otherwise the allocator could reuse their memory for the next batch while the step reads it.
  for (const at::Tensor& result : results) {
    if (result.defined()) result.record_stream(compute_stream);
  }
  return results;
}

}  // namespace trainer::cuda
