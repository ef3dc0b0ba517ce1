#pragma once

#include <ATen/CPUGeneratorImpl.h>

#include "simulator/memory.h"

namespace trainer::simulator {

/// Draws what a CPU generator with its seed would, so that runs with dropout can be compared.
class DeviceGenerator final : public c10::GeneratorImpl {
 public:
  explicit DeviceGenerator(at::Generator drawing = at::detail::createCPUGenerator())
      : GeneratorImpl({kDevice, current_index()},
                      c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        host(std::move(drawing)) {}

  void set_current_seed(uint64_t value) override { host.set_current_seed(value); }
  uint64_t current_seed() const override { return host.current_seed(); }
  uint64_t seed() override { return host.seed(); }
  void set_offset(uint64_t offset) override { host.set_offset(offset); }
  uint64_t get_offset() const override { return host.get_offset(); }
  void set_state(const c10::TensorImpl& state) override {
    host.unsafeGetGeneratorImpl()->set_state(state);
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    return host.unsafeGetGeneratorImpl()->get_state();
  }

  at::Generator host;

 protected:
  GeneratorImpl* clone_impl() const override { return new DeviceGenerator(host.clone()); }
};

inline at::Generator& default_generator() {
  static at::Generator generator = at::make_generator<DeviceGenerator>();
  return generator;
}

inline at::Generator& host_side(const at::Generator& generator) {
  TORCH_CHECK(generator.device().type() == kDevice, "the generator is on ", generator.device());
  return generator.get<DeviceGenerator>()->host;
}

}  // namespace trainer::simulator
