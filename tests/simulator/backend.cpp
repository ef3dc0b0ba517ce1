// Makes LibTorch know the simulated device: its streams, events, generators and pinned memory.

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "device/accelerator.h"
#include "simulator/random.h"
#include "simulator/timeline.h"

namespace trainer::simulator {
namespace {

// There is one stream. An event is the timeline's mark when it was recorded.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  at::DeviceType type() const override { return kDevice; }
  at::DeviceIndex deviceCount() const noexcept override {
    return static_cast<at::DeviceIndex>(accelerator::device_count());
  }
  at::Device getDevice() const override { return {kDevice, current_index()}; }
  void setDevice(at::Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(at::Device device) const noexcept override {
    if (device.has_index()) current_index() = device.index();
  }
  at::Device exchangeDevice(at::Device device) const override {
    const at::Device before = getDevice();
    setDevice(device);
    return before;
  }

  c10::Stream getStream(at::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream getDefaultStream(at::Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }

  void record(void** event, const c10::Stream& /*stream*/, at::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    destroyEvent(*event, 0);
    *event = new Mark(mark_event());
  }
  void destroyEvent(void* event, at::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Mark*>(event);
  }
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  void synchronizeEvent(void* event) const override { wait_for(*static_cast<Mark*>(event)); }
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(at::DeviceIndex /*index*/) const override { return true; }
  const at::Generator& getDefaultGenerator(at::DeviceIndex /*index*/) const override {
    return default_generator();
  }
  c10::Allocator* getPinnedMemoryAllocator() const override {
    return c10::GetDefaultCPUAllocator();
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

[[maybe_unused]] const bool kRegistered = [] {
  c10::register_privateuse1_backend("simulated");
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  c10::SetAllocator(kDevice, &device_allocator());
  return true;
}();

}  // namespace
}  // namespace trainer::simulator

// LibTorch frees little at exit, and noting each allocation's stack would slow every job down.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=16:detect_odr_violation=0:"
         "alloc_dealloc_mismatch=0:abort_on_error=1";
}
