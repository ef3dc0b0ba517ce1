#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "dist/backends.h"
#include "trainer/dist/group.h"

namespace trainer {

BackendPtr make_nccl(const StorePtr& store, const Launch& launch,
                     std::chrono::milliseconds timeout) {
  // NCCL's watchdog thread ends the process when a collective outlasts the timeout.
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, launch.rank, launch.size, options);
}

std::string nccl_version() { return "NCCL " + c10d::getNcclVersion(); }

}  // namespace trainer
