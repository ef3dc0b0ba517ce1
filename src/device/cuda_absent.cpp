#include "device/cuda.h"
#include "trainer/core/error.h"

namespace trainer::cuda {
namespace {

// select_device() refuses CUDA in this build, so only a bug gets here.
[[noreturn]] void unreachable() { throw Error("{}", why_absent()); }

}  // namespace

int device_count() { return 0; }
std::string why_absent() { return "this build has no CUDA; scripts/build.sh --cuda makes one"; }
std::string device_name(at::Device /*device*/) { unreachable(); }
void make_current(at::Device /*device*/) { unreachable(); }
void synchronize() { unreachable(); }
int64_t peak_reserved_bytes(at::Device /*device*/) { unreachable(); }
std::string versions() { return "no CUDA, no cuDNN"; }
std::function<void()> record_graph(const std::function<void()>& /*work*/) { unreachable(); }

std::vector<at::Tensor> run_on_copy_stream(
    const std::function<std::vector<at::Tensor>()>& /*work*/) {
  unreachable();
}

}  // namespace trainer::cuda
