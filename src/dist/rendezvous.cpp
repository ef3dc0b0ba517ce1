#include <unistd.h>

#include <thread>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "dist/backends.h"
#include "dist/sockets.h"
#include "trainer/core/error.h"

#include "trainer/core/system.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

StorePtr connect(const Launch& launch, std::chrono::milliseconds timeout) {
  c10d::TCPStoreOptions options;
  options.port = launch.master_port;
  options.isServer = launch.rank == 0 && !launch.launcher_serves_store;
  options.waitWorkers = false;
  options.timeout = timeout;
  options.useLibUV = false;  // not in every build of LibTorch
  if (options.isServer) {
    // Left alone, the store listens on every interface.
    options.masterListenFd = launch.store_socket;
    const bool loopback =
        launch.master_address == "127.0.0.1" || launch.master_address == "localhost";
    if (loopback && !launch.store_socket) {
      options.masterListenFd = dup(listen_on_loopback(launch.master_port).get());
    }
  }
  return c10::make_intrusive<c10d::PrefixStore>(
      fmt::format("trainer/{}", launch.restart_count),
      c10::make_intrusive<c10d::TCPStore>(launch.master_address, options));
}

void wait_for_all(c10d::Store& store, const Launch& launch, std::chrono::duration<double> timeout) {
  const auto key = [](int rank) { return fmt::format("here/{}", rank); };
  store.set(key(launch.rank), "1");
  const Stopwatch waited;
  for (int rank = 0; rank < launch.size;) {
    if (store.check({key(rank)})) {
      ++rank;
    } else if (waited.seconds() < timeout.count()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    } else {
      std::vector<int> missing;
      for (; rank < launch.size; ++rank) {
        if (!store.check({key(rank)})) missing.push_back(rank);
      }
      throw Error(
          "rank {} of {} did not join within {:.0f} s (dist_timeout); check that it "
          "started and can reach {}:{}",
          fmt::join(missing, ", "), launch.size, waited.seconds(), launch.master_address,
          launch.master_port);
    }
  }
}

}  // namespace

StorePtr rendezvous(const Launch& launch, std::chrono::milliseconds timeout) {
  try {
    StorePtr store = connect(launch, timeout);
    wait_for_all(*store, launch, timeout);
    return store;
  } catch (const c10::Error& error) {
    throw Error(
        "cannot meet the other ranks at {}:{} (MASTER_ADDR and MASTER_PORT); rank 0 must "
        "be running there within dist_timeout. {}",
        launch.master_address, launch.master_port, first_line(error.what_without_backtrace()));
  }
}

}  // namespace trainer
