#include <ATen/core/CachingHostAllocator.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>
#include <fmt/ranges.h>

#include <span>

#include "device/accelerator.h"

namespace trainer::accelerator {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

// The default stream cannot be recorded, and cuBLAS takes a workspace for each new one. So all
// steps run on this one, and those before a recording warm it up. A process uses one GPU.
c10::cuda::CUDAStream compute_stream() {
  static const c10::cuda::CUDAStream stream = c10::cuda::getStreamFromPool();
  return stream;
}

// After 2.10, pinned memory has a pool for each capture too.
template <class HostAllocator>
void end_host_pool(HostAllocator& host, c10::MempoolId_t pool) {
  if constexpr (requires { host.end_allocate_to_pool(pool); }) host.end_allocate_to_pool(pool);
}

// When a capture cannot be ended, LibTorch leaves the allocators in the midst of it.
void abandon_pool(c10::MempoolId_t pool) {
  const c10::DeviceIndex device = c10::cuda::current_device();
  try {
    allocator::endAllocateToPool(device, pool);
  } catch (const c10::Error&) {
    return;  // this version has cleaned up by itself
  }
  end_host_pool(*at::getHostAllocator(at::kCUDA), pool);
  allocator::releasePool(device, pool);
}

}  // namespace

at::DeviceType type() { return at::kCUDA; }

int device_count() { return c10::cuda::device_count(); }

std::string why_absent() { return "no NVIDIA GPU with a working driver was found"; }

std::string versions() {
  const int64_t cudnn = at::detail::getCUDAHooks().versionCuDNN();
  return fmt::format("CUDA {}.{}, cuDNN {}.{}.{}", CUDART_VERSION / 1000, CUDART_VERSION / 10 % 100,
                     cudnn / 10000, cudnn / 100 % 100, cudnn % 100);
}

Facts facts_of(at::Device device) {
  const cudaDeviceProp& properties = *at::cuda::getDeviceProperties(device.index());
  const auto uuid = std::as_bytes(std::span(properties.uuid.bytes));
  return {properties.name, fmt::format("{:02x}", fmt::join(uuid, "")), properties.l2CacheSize,
          properties.major >= 8};
}

void make_current(at::Device device) {
  c10::cuda::set_device(device.index());
  synchronize();  // nothing waits for the stream that was current so far
  c10::cuda::setCurrentCUDAStream(compute_stream());
}

void synchronize() { c10::cuda::device_synchronize(); }

double seconds_of(const std::function<void()>& work) {
  at::cuda::CUDAEvent start(cudaEventDefault);
  at::cuda::CUDAEvent stop(cudaEventDefault);
  start.record();
  work();
  stop.record();
  stop.synchronize();
  return start.elapsed_time(stop) / 1000.0;
}

int64_t peak_reserved_bytes(at::Device device) {
  return allocator::getDeviceStats(device.index()).reserved_bytes[0].peak;
}

void trim_memory(at::Device device) {
  allocator::emptyCache();
  allocator::resetPeakStats(device.index());
}

void* kernel_address(const at::Tensor& tensor) { return tensor.data_ptr(); }

std::function<void()> record_graph(const std::function<void()>& work) {
  synchronize();
  allocator::emptyCache();  // the graph has a pool of its own
  const c10::cuda::CUDAStreamGuard guard(compute_stream());
  at::Generator generator = at::cuda::detail::getDefaultCUDAGenerator();
  const at::Generator unrecorded = generator.clone();
  const auto pool = at::cuda::graph_pool_handle();
  // Kept, so that a failure to instantiate it is not taken for a capture that is still open.
  const auto graph = std::make_shared<at::cuda::CUDAGraph>(/*keep_graph=*/true);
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
    generator.graphsafe_set_state(unrecorded);
    static_cast<void>(cudaGetLastError());
    abandon_pool(pool);
    if (!failure) throw;
  }
  if (failure) std::rethrow_exception(failure);
  graph->instantiate();
  return [graph] { graph->replay(); };
}

std::vector<at::Tensor> run_on_copy_stream(const std::function<std::vector<at::Tensor>()>& work) {
  static const c10::cuda::CUDAStream copy_stream = c10::cuda::getStreamFromPool();
  const c10::cuda::CUDAStream consumer = c10::cuda::getCurrentCUDAStream();
  std::vector<at::Tensor> results;
  {
    const c10::cuda::CUDAStreamGuard guard(copy_stream);
    results = work();
  }
  at::cuda::CUDAEvent ready;
  ready.record(copy_stream);
  ready.block(consumer);
  // Otherwise the allocator could reuse their memory for the next batch while the step reads it.
  for (const at::Tensor& result : results) {
    if (result.defined()) result.record_stream(consumer);
  }
  return results;
}

}  // namespace trainer::accelerator
