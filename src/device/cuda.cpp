#include "device/cuda.h"

#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAEvent.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>

namespace trainer::cuda {

int device_count() { return c10::cuda::device_count(); }

std::string why_absent() { return "no NVIDIA GPU with a working driver was found"; }

std::string device_name(at::Device device) {
  return at::cuda::getDeviceProperties(device.index())->name;
}

void make_current(at::Device device) { c10::cuda::set_device(device.index()); }

void synchronize() { c10::cuda::device_synchronize(); }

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
