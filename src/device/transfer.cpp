#include "device/transfer.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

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

HostCopy::HostCopy(const at::Tensor& source) : copy_(source) {
  if (!source.defined() || source.is_cpu()) return;
  const at::Device device = source.device();
  copy_ = staging_tensor(source.sizes(), source.scalar_type(), device);
  copy_.copy_(source.contiguous(), /*non_blocking=*/true);
  done_.emplace(device.type()).record(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
}

const at::Tensor& HostCopy::wait() const {
  if (done_) done_->synchronize();
  return copy_;
}

void Pacer::begin_update() {
  for (; unfinished_.size() >= 2; unfinished_.pop_front()) unfinished_.front().synchronize();
}

void Pacer::end_update() {
  if (device_.is_cpu()) return;
  const c10::Stream current = c10::impl::VirtualGuardImpl(device_.type()).getStream(device_);
  unfinished_.emplace_back(device_.type()).record(current);
}

}  // namespace trainer
