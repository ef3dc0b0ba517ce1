// Takes the place of device/cuda.cpp, so that `device: cuda` means the simulated device.

#include "device/accelerator.h"

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include "core/system.h"
#include "simulator/random.h"
#include "simulator/settings.h"
#include "simulator/timeline.h"

namespace trainer::accelerator {
namespace {

// It takes a single number.
std::optional<std::string> only_visible() { return environment_variable("CUDA_VISIBLE_DEVICES"); }

}  // namespace

at::DeviceType type() { return simulator::kDevice; }
int device_count() { return only_visible() ? 1 : 3; }
std::string why_absent() { return "it is simulated"; }
std::string versions() { return "a simulated accelerator"; }

Facts facts_of(at::Device device) {
  return {"not a GPU", only_visible().value_or(std::to_string(device.index())), 1 << 14,
          simulator::settings().has_bfloat16};
}

void make_current(at::Device device) { simulator::current_index() = device.index(); }
void synchronize() { simulator::wait_for(simulator::now()); }

double seconds_of(const std::function<void()>& work) {
  const double before = simulator::counts().cost;
  work();
  return simulator::counts().cost - before;
}

int64_t peak_reserved_bytes(at::Device /*device*/) { return simulator::peak_bytes(); }
void trim_memory(at::Device /*device*/) { simulator::peak_bytes() = simulator::bytes_in_use(); }

void* kernel_address(const at::Tensor& tensor) {
  simulator::note_operand(tensor);
  return simulator::host_view(tensor).data_ptr();
}

std::function<void()> record_graph(const std::function<void()>& work) {
  at::Generator& generator = simulator::default_generator();
  const auto undraw =
      c10::make_scope_exit([&, state = generator.get_state()] { generator.set_state(state); });
  return simulator::record(work);
}

std::vector<at::Tensor> run_on_copy_stream(const std::function<std::vector<at::Tensor>()>& work) {
  return work();
}

}  // namespace trainer::accelerator
