#include "core/error.h"
#include "dist/backends.h"
#include "trainer/dist/group.h"

namespace trainer {

BackendPtr make_nccl(const StorePtr& /*store*/, const Launch& /*launch*/,
                     std::chrono::milliseconds /*timeout*/) {
  throw Error("this build has no NCCL; docs/install.md says how to get one that has");
}

std::string nccl_version() { return "no NCCL"; }

}  // namespace trainer
