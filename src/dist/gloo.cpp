#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "dist/backends.h"
#include "dist/sockets.h"
#include "trainer/core/system.h"

namespace trainer {

BackendPtr make_gloo(const StorePtr& store, const Launch& launch,
                     std::chrono::milliseconds timeout) {
  using Gloo = c10d::ProcessGroupGloo;
  c10::intrusive_ptr<Gloo::Options> options;
  if (environment_variable("GLOO_SOCKET_IFNAME")) {
    options = Gloo::Options::create_default(timeout);
  } else {
    // Gloo's own choice is whatever the host name resolves to, which peers often cannot reach.
    const bool one_machine = launch.local_size == launch.size;
    options = Gloo::Options::create(timeout);
    options->devices.push_back(Gloo::createDeviceForHostname(
        one_machine ? "127.0.0.1" : address_towards(launch.master_address)));
  }
  return c10::make_intrusive<Gloo>(store, launch.rank, launch.size, options);
}

}  // namespace trainer
