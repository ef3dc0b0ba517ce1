#include "trainer/device/transfer.h"

#include <c10/core/DeviceGuard.h>

#include "device/accelerator.h"

namespace trainer {

at::Tensor staging_tensor(at::IntArrayRef sizes, at::ScalarType dtype, at::Device device) {
  const c10::DeviceGuard guard(device);  // or a loader thread would open a context on GPU 0
  return at::empty(sizes, at::TensorOptions(dtype).pinned_memory(!device.is_cpu()));
}

std::vector<at::Tensor> run_transfer(at::Device device,
                                     const std::function<std::vector<at::Tensor>()>& work) {
  return device.is_cpu() ? work() : accelerator::run_on_copy_stream(work);
}

}  // namespace trainer
