#include <fmt/format.h>

#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "core/system.h"
#include "dist/backends.h"
#include "dist/sockets.h"

namespace trainer {
namespace {

// Gloo's own choice is whatever the host name resolves to, which peers often cannot reach.
std::string reachable_address(c10d::Store& store, const Launch& launch) {
  const auto key = [](int rank) { return fmt::format("reached/{}", rank); };
  // Ranks may differ in whether they know that they share a machine, so all of them tell.
  const Route own =
      route_to(launch.local_size == launch.size ? "127.0.0.1" : launch.master_address);
  store.set(key(launch.rank), own.to);
  if (launch.local_size == launch.size) return own.from;
  // Debian resolves a machine's own name to loopback. The other machines know a better address.
  for (int rank = 0; rank < launch.size && is_loopback(own.from); ++rank) {
    const std::string reached = store.get_to_str(key(rank));
    if (!is_loopback(reached)) return route_to(reached).from;
  }
  return own.from;
}

}  // namespace

BackendPtr make_gloo(const StorePtr& store, const Launch& launch,
                     std::chrono::milliseconds timeout) {
  using Gloo = c10d::ProcessGroupGloo;
  const std::string address = reachable_address(*store, launch);
  c10::intrusive_ptr<Gloo::Options> options;
  if (environment_variable("GLOO_SOCKET_IFNAME")) {
    options = Gloo::Options::create_default(timeout);
  } else {
    options = Gloo::Options::create(timeout);
    options->devices.push_back(Gloo::createDeviceForHostname(address));
  }
  return c10::make_intrusive<Gloo>(store, launch.rank, launch.size, options);
}

}  // namespace trainer
