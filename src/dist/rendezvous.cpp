#include <spdlog/spdlog.h>
#include <unistd.h>

#include <future>
#include <thread>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "core/error.h"
#include "core/system.h"
#include "core/text.h"
#include "dist/backends.h"
#include "dist/sockets.h"

namespace trainer {
namespace {

using namespace std::chrono_literals;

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
      "trainer", c10::make_intrusive<c10d::TCPStore>(launch.master_address, options));
}

// torchrun's store outlives a failed attempt, keys and all, and each machine counts the attempts
// for itself. So every process draws a ticket that no earlier one had, and rank 0 answers each
// ticket with its own, which names this attempt.
class Meeting {
 public:
  Meeting(StorePtr store, const Launch& launch, std::chrono::duration<double> timeout)
      : store_(std::move(store)),
        launch_(launch),
        timeout_(timeout.count()),
        ticket_(std::to_string(store_->add("tickets", 1))) {}

  StorePtr hold() {
    store_->set(fmt::format("ticket/{}", launch_.rank), ticket_);
    if (launch_.rank > 0) await({0}, [&](int) { return store_->check({"answer/" + ticket_}); });
    StorePtr attempt = c10::make_intrusive<c10d::PrefixStore>(
        "attempt/" + (launch_.rank == 0 ? ticket_ : store_->get_to_str("answer/" + ticket_)),
        store_);
    const auto here = [](int rank) { return fmt::format("here/{}", rank); };
    attempt->set(here(launch_.rank), "1");
    std::vector<int> everyone(launch_.size);
    std::iota(everyone.begin(), everyone.end(), 0);
    await(everyone, [&](int rank) {
      if (attempt->check({here(rank)})) return true;
      const std::string key = fmt::format("ticket/{}", rank);
      if (launch_.rank == 0 && store_->check({key}))
        store_->set("answer/" + store_->get_to_str(key), ticket_);
      return false;
    });
    return attempt;
  }

 private:
  void await(std::vector<int> missing, const std::function<bool(int)>& has_come) const {
    for (std::erase_if(missing, has_come); !missing.empty(); std::erase_if(missing, has_come)) {
      if (waited_.seconds() > timeout_) {
        throw Error(
            "rank {} of {} did not join within {:.0f} s (dist_timeout); check that it "
            "started and can reach {}:{}",
            fmt::join(missing, ", "), launch_.size, waited_.seconds(), launch_.master_address,
            launch_.master_port);
      }
      std::this_thread::sleep_for(10ms * missing.size());  // spares the store with many ranks
    }
  }

  StorePtr store_;
  const Launch& launch_;
  double timeout_;
  std::string ticket_;
  Stopwatch waited_;
};

}  // namespace

StorePtr rendezvous(const Launch& launch, std::chrono::milliseconds timeout) {
  std::future<StorePtr> met = std::async(std::launch::async, [&] {
    return Meeting(connect(launch, timeout), launch, timeout).hold();
  });
  for (auto patience = 5s; met.wait_for(patience) == std::future_status::timeout; patience = 60s) {
    spdlog::warn("rank {} of {} is waiting for the others at {}:{}, for up to {} s (dist_timeout)",
                 launch.rank, launch.size, launch.master_address, launch.master_port, timeout / 1s);
  }
  try {
    return met.get();
  } catch (const c10::Error& error) {
    throw Error(
        "cannot meet the other ranks at {}:{} (MASTER_ADDR and MASTER_PORT); rank 0 must "
        "be running there within dist_timeout. {}",
        launch.master_address, launch.master_port, first_line(error.what_without_backtrace()));
  }
}

}  // namespace trainer
