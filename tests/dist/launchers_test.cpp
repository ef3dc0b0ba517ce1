#include <unistd.h>

#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "core/cores.h"
#include "core/system.h"
#include "dist/sockets.h"
#include "support/experiment.h"

// Meeting under real launchers, and under what they leave behind.

namespace trainer::test {
namespace {

// An mpirun listens on every interface that it finds, so it gets a network with only loopback.
const Words kOnLoopback{
    "unshare", "--map-root-user", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"};

void expect_mpirun_to_train(const char* variable, const Words& options) {
  const std::optional<std::string> mpirun = environment_variable(variable);
  if (!mpirun) GTEST_SKIP() << variable << " names no mpirun; scripts/test.sh sets it";
  if (run(kOnLoopback + Words{"true"}).code != 0)
    GTEST_SKIP() << "needs unshare, iproute2 and the right to make network namespaces";
  const TinyExperiment launched;
  const TinyExperiment local;
  ASSERT_TRUE(ended(run(kOnLoopback + Words{*mpirun, "-n", "2"} + options + launched.command()), 0,
                    {"each of 2 ranks"}));
  ASSERT_TRUE(ended(local.train({"--nproc=2"}), 0));
  EXPECT_TRUE(same_run(launched, local));
}

TEST(Mpirun, OfOpenMpiTrainsAsNprocDoes) {
  expect_mpirun_to_train("TRAINER_OPEN_MPI", {"--allow-run-as-root", "--oversubscribe"});
}

TEST(Mpirun, OfMpichTrainsAsNprocDoes) {
  expect_mpirun_to_train("TRAINER_MPICH", {"-hosts", "127.0.0.1"});
}

TEST(Rendezvous, RanksMeetInAUsedStoreWhateverRestartsTheirMachinesCounted) {
  const Descriptor socket = listen_on_loopback(0);
  c10d::TCPStoreOptions options;
  options.port = port_of(socket);
  options.isServer = true;
  options.waitWorkers = options.useLibUV = false;
  options.masterListenFd = dup(socket.get());
  const c10d::TCPStore store("127.0.0.1", options);

  const TinyExperiment experiment;
  int epochs = 0;
  // The second attempt meets the first one's keys, and in the third the counts differ.
  for (const int restarts_of_second : {0, 0, 1}) {
    const auto rank = [&, epochs = ++epochs](int index, int restarts) {
      return Words{fmt::format("RANK={}", index),
                   fmt::format("LOCAL_RANK={}", index),
                   "WORLD_SIZE=2",
                   "LOCAL_WORLD_SIZE=2",
                   fmt::format("MASTER_PORT={}", options.port),
                   "TORCHELASTIC_USE_AGENT_STORE=True",
                   fmt::format("TORCHELASTIC_RESTART_COUNT={}", restarts)} +
             experiment.command({"dist_timeout=30", fmt::format("solver.epochs={}", epochs)});
    };
    Process second(rank(1, restarts_of_second));
    // Alone for a while, it has time to take stale keys for fresh ones.
    if (epochs == 2) second.await("rank 1 of 2 is waiting for the others");
    EXPECT_TRUE(ended(run(rank(0, 0)), 0, {"done in"}));
    EXPECT_TRUE(ended(second.wait(), 0));
  }
}

TEST(Rendezvous, RanksMeetWithoutKnowingHowManyAreLocal) {
  const TinyExperiment experiment;
  const Words all{"WORLD_SIZE=2", "MASTER_ADDR=127.0.0.1",
                  fmt::format("MASTER_PORT={}", free_port())};
  const Words command = experiment.command({"dist_timeout=30", "solver.epochs=1"});
  Process second(all + Words{"RANK=1", "LOCAL_RANK=1"} + command);
  EXPECT_TRUE(ended(run(all + Words{"RANK=0", "LOCAL_RANK=0"} + command), 0));
  EXPECT_TRUE(ended(second.wait(), 0));
}

TEST(Rendezvous, RanksShareOutTheCoresThatEachMayUse) {
  const std::vector<int> cores = CoreClaim::of_this_process().cores;
  if (usable_cores() < 2) GTEST_SKIP() << "needs two cores";
  const std::string both = fmt::format("{},{}", cores[0], cores[1]);
  const auto log_of_first = [&](const std::string& host_of_second) {
    const TinyExperiment experiment;
    const Words all{"--unset=OMP_NUM_THREADS", "WORLD_SIZE=2", "LOCAL_WORLD_SIZE=2",
                    fmt::format("MASTER_PORT={}", free_port())};
    const Words command = Words{"taskset", "-c", both} + experiment.command({"solver.epochs=1"});
    const Words renamed{
        "unshare",     "--map-root-user", "--uts", "sh", "-c", R"(hostname "$0" && exec "$@")",
        host_of_second};
    Process second(all + Words{"RANK=1"} + (host_of_second.empty() ? Words{} : renamed) + command);
    return run(all + Words{"RANK=0"} + command).err;
  };
  EXPECT_THAT(log_of_first(""), HasSubstr(" 1 compute"));
  if (run({"unshare", "--map-root-user", "--uts", "hostname", "other"}).code != 0)
    GTEST_SKIP() << "needs unshare and the right to make namespaces";
  EXPECT_THAT(log_of_first("other"), HasSubstr(" 2 compute"))
      << "what the ranks tell each other counts, not LOCAL_WORLD_SIZE";
}

}  // namespace
}  // namespace trainer::test
