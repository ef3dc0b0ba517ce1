#include "core/error.h"
#include "device/accelerator.h"

namespace trainer::accelerator {
namespace {

// select_device() refuses CUDA in this build, so only a bug gets here.
[[noreturn]] void unreachable() { throw Error("{}", why_absent()); }

}  // namespace

at::DeviceType type() { return at::kCUDA; }
int device_count() { return 0; }
std::string why_absent() {
  return "this build has no CUDA; docs/install.md says how to get one that has";
}
std::string versions() { return "no CUDA, no cuDNN"; }
Facts facts_of(at::Device /*device*/) { unreachable(); }
void make_current(at::Device /*device*/) { unreachable(); }
void synchronize() { unreachable(); }
double seconds_of(const std::function<void()>& /*work*/) { unreachable(); }
int64_t peak_reserved_bytes(at::Device /*device*/) { unreachable(); }
void trim_memory(at::Device /*device*/) { unreachable(); }
void* kernel_address(const at::Tensor& /*tensor*/) { unreachable(); }
std::function<void()> record_graph(const std::function<void()>& /*work*/) { unreachable(); }

std::vector<at::Tensor> run_on_copy_stream(
    const std::function<std::vector<at::Tensor>()>& /*work*/) {
  unreachable();
}

}  // namespace trainer::accelerator
