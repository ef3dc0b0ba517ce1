#include <csignal>
#include <fstream>
#include <set>

#include "core/text.h"
#include "support/experiment.h"

// Ranks that are missing, disagree, die or hang.

namespace trainer::test {
namespace {

Words as_rank(int rank, int size, int port, const Words& command) {
  return Words{fmt::format("RANK={}", rank), fmt::format("WORLD_SIZE={}", size),
               fmt::format("LOCAL_RANK={}", rank), fmt::format("LOCAL_WORLD_SIZE={}", size),
               fmt::format("MASTER_PORT={}", port)} +
         command;
}

const Words kEndless{"solver.epochs=100000"};

TEST(Peers, AMissingOneIsNamedWithinTheTimeout) {
  const TinyExperiment experiment;
  const Words command = experiment.command({"dist_timeout=2"});
  EXPECT_TRUE(ended(Process(as_rank(0, 3, free_port(), command)).wait(60), 1,
                    {"rank 1, 2 of 3 did not join"}));
  EXPECT_TRUE(ended(Process(as_rank(1, 2, free_port(), command)).wait(60), 1,
                    {"cannot meet the other ranks", "MASTER_ADDR"}));
}

TEST(Peers, WithAnotherConfigOrOtherDataAreRefusedAtTheStart) {
  const TinyExperiment first;
  const TinyExperiment second;
  const auto expect_refused = [&](const Words& overrides, const std::string& message) {
    const int port = free_port();
    Process other(as_rank(1, 2, port, second.command(overrides)));
    EXPECT_TRUE(ended(run(as_rank(0, 2, port, first.command())), 2, {message}));
    EXPECT_TRUE(ended(other.wait(), 2, {message}));
  };
  expect_refused({"solver.lr=1"}, "rank 1 differs from rank 0 in solver.lr");
  fs::remove(second / "data/train/moon/0.png");
  expect_refused({}, "differs from rank 0 in the training data");
  EXPECT_FALSE(fs::exists(first / "snapshot"));
}

TEST(Peers, OneThatDiesOrHangsEndsTheOtherWithTheCause) {
  for (const auto& [signal, message] : {std::pair{SIGKILL, "lost contact with another rank"},
                                        {SIGSTOP, "did not answer within dist_timeout"}}) {
    const TinyExperiment experiment;
    const int port = free_port();
    const Words command = experiment.command(kEndless + Words{"dist_timeout=8"});
    Process first(as_rank(0, 2, port, command));
    const Process second(as_rank(1, 2, port, command));
    first.await("done in");
    second.signal(signal);
    EXPECT_TRUE(ended(first.wait(60), 1, {message}));
  }
}

TEST(Torchrun, ShowsTheCauseOfAFailureInItsSummary) {
  const TinyExperiment experiment;
  const Outcome outcome =
      run(experiment.torchrun({"--nproc-per-node=1"}, {"data_loader.batch_size=999"}));
  EXPECT_TRUE(ended(outcome, 1));
  EXPECT_THAT(outcome.err,
              testing::ContainsRegex("Root Cause.*traceback : [^\n]*one update takes 999 images"));
}

TEST(Nproc, EndsAllRanksWhenOneIsKilled) {
  const TinyExperiment experiment;
  Process launcher(experiment.command(kEndless + Words{"--nproc=3"}));
  launcher.await("done in");
  const std::vector<pid_t> ranks = launcher.children();
  ASSERT_EQ(ranks.size(), 3);
  kill(ranks[2], SIGSTOP);  // this one cannot notice by itself
  kill(ranks[1], SIGKILL);
  EXPECT_TRUE(ended(launcher.wait(60), 1, {"was killed by signal 9"}));
  for (const pid_t rank : ranks) EXPECT_FALSE(fs::exists(fmt::format("/proc/{}", rank)));
}

TEST(Nproc, ASignalToTheLauncherOrToOneRankSavesAndStopsAll) {
  const TinyExperiment experiment;
  for (const bool to_launcher : {true, false}) {
    Process launcher(experiment.command(kEndless + Words{"--nproc=2"}));
    launcher.await("] lr ");
    kill(to_launcher ? launcher.pid() : launcher.children().at(1), SIGUSR1);
    EXPECT_TRUE(ended(launcher.wait(60), 128 + SIGUSR1, {"Saved in epoch"}));
  }
}

TEST(Nproc, PassesOnTheExitCodeOfBadInput) {
  const TinyExperiment experiment;
  EXPECT_TRUE(ended(experiment.train({"--nproc=2", "model.initial_checkpoint=absent.pth"}), 2,
                    {"absent.pth"}));
}

// The local addresses of the TCP sockets that these processes listen on, in /proc's notation.
std::set<std::string> listening_addresses(const std::vector<pid_t>& processes) {
  std::set<std::string> sockets;
  for (const pid_t pid : processes) {
    std::error_code closed;
    for (const auto& entry : fs::directory_iterator(fmt::format("/proc/{}/fd", pid)))
      sockets.insert(fs::read_symlink(entry, closed));
  }
  std::set<std::string> addresses;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream input(table);
    for (std::string line; std::getline(input, line);) {
      std::vector<std::string_view> fields = split(line, ' ');
      std::erase(fields, "");
      if (fields[3] == "0A" && sockets.contains(fmt::format("socket:[{}]", fields[9])))
        addresses.emplace(split(fields[1], ':')[0]);
    }
  }
  return addresses;
}

TEST(Nproc, ListensOnLoopbackOnly) {
  const TinyExperiment experiment;
  Process launcher(experiment.command(kEndless + Words{"--nproc=2"}));
  launcher.await("] lr ");
  std::vector<pid_t> processes = launcher.children();
  processes.push_back(launcher.pid());
  EXPECT_THAT(listening_addresses(processes), ElementsAre("0100007F"));
}

TEST(Torchrun, ARestartAfterAKilledRankFinishesTheRun) {
  const Words recipe = everything_on() + Words{"solver.epochs=12", "data_loader.batch_size=3",
                                               "solver.recovery_steps=1"};
  const TinyExperiment unbroken;
  const TinyExperiment restarted;
  ASSERT_TRUE(ended(unbroken.train(recipe + Words{"--nproc=2"}), 0));
  Process torchrun(restarted.torchrun({"--nproc-per-node=2", "--max-restarts=1"}, recipe));
  torchrun.await("Epoch 2/12 [1/");
  kill(torchrun.children().back(), SIGKILL);
  ASSERT_TRUE(ended(torchrun.wait(), 0, {"Resuming from"}));
  EXPECT_TRUE(same_run(restarted, unbroken));
}

}  // namespace
}  // namespace trainer::test
