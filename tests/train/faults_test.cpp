#include <csignal>
#include <fstream>

#include "core/system.h"
#include "core/text.h"
#include "support/experiment.h"
#include "support/paths.h"

// Runs on a machine that fails: see support/faults.cpp.

namespace trainer::test {
namespace {

Words failing(const TinyExperiment& experiment, const Words& faults, const Words& recipe) {
  return Words{fmt::format("LD_PRELOAD={}", kFaultsLibrary),
               "FAULT_FOLDER=" + experiment.folder().string()} +
         faults + experiment.command(recipe);
}

// How many reads, writes and allocations could fail in a run, and before one begins, while the
// dynamic linker and LibTorch's registries are at work.
std::array<std::vector<int64_t>, 2> count_calls(const TinyExperiment& experiment,
                                                const std::string& large, const Words& recipe) {
  const TempDir scratch;
  const auto tally = [&](const Words& arguments) -> std::vector<int64_t> {
    const std::string file = scratch / "tally";
    EXPECT_TRUE(ended(run(failing(experiment, {large, "FAULT_TALLY=" + file}, arguments)), 0));
    return Json::parse(read_text(file));
  };
  return {tally(recipe), tally({"--version"})};
}

Words snapshots_of(const TinyExperiment& experiment) {
  return fs::exists(experiment / "snapshot") ? names_in(experiment / "snapshot") : Words{};
}

TEST(Faults, AtSeededPlacesChangeNoBit) {
  // scripts/soak.sh raises this.
  const int faults = std::stoi(environment_variable("TRAINER_FAULTS").value_or("9"));
  const Words recipe = everything_on() + Words{"solver.epochs=3", "solver.recovery_steps=2"};
  const std::string large = "FAULT_LEAST_BYTES=4096";
  const TinyExperiment unbroken;
  const auto [calls, idle] = count_calls(unbroken, large, recipe);

  Rng rng = test_rng(0);
  int stopped = 0;
  for (int i = 0; i < faults; ++i) {
    const int kind = i % 3;
    const std::string fault = fmt::format(
        "FAULT_{}={} {}", std::array{"READ", "WRITE", "MEMORY"}.at(kind),
        idle[kind] + rng.below(calls[kind] - idle[kind]), i / 3 % 2 == 0 ? 1 : 1'000'000);
    SCOPED_TRACE(fault);
    const TinyExperiment broken;
    const Outcome outcome = run(failing(broken, {large, fault}, recipe));
    if (fault.starts_with("FAULT_READ") && fault.ends_with(" 1")) EXPECT_TRUE(ended(outcome, 0));
    if (outcome.code != 0) {
      ++stopped;
      EXPECT_TRUE(
          ended(outcome, 1,
                {"error: ", std::array{"Input/output error", "No space left", "memory"}.at(kind)}));
    }
    EXPECT_THAT(outcome.err, Not(testing::AnyOf(HasSubstr("damaged"), HasSubstr("replacing"),
                                                HasSubstr("leaving out"))));
    ASSERT_TRUE(ended(broken.train(recipe), 0));
    EXPECT_TRUE(same_run(broken, unbroken));
  }
  EXPECT_GT(stopped, 0);
}

TEST(Faults, ADiskThatKeepsFailingStopsTheRunAfterSaving) {
  const TinyExperiment unbroken;
  const TinyExperiment broken;
  ASSERT_TRUE(ended(unbroken.train({"solver.epochs=4"}), 0));
  EXPECT_TRUE(ended(
      run(failing(broken, {"FAULT_FOLDER=" + (broken / "data").string(), "FAULT_READ=160 1000000"},
                  {"solver.epochs=4"})),
      1, {"Saved in epoch", "Input/output error"}));
  ASSERT_TRUE(ended(broken.train({"solver.epochs=4"}), 0, {"recovery-"}));
  EXPECT_TRUE(same_run(broken, unbroken));
}

TEST(Faults, TooLittleMemoryForASnapshotRenamesNothing) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train(), 0));
  const Words before = snapshots_of(experiment);
  // The model's larger tensors, as it is built and as the snapshot is read.
  const std::string large = "FAULT_LEAST_BYTES=30000";
  const auto [calls, idle] = count_calls(experiment, large, {});
  int stopped = 0;
  for (int64_t first = idle[2]; first < calls[2]; first += 4) {
    const std::string fault = fmt::format("FAULT_MEMORY={} 1000000", first);
    const Outcome outcome = run(failing(experiment, {large, fault}, {}));
    EXPECT_EQ(snapshots_of(experiment), before);
    if (outcome.err.find("Resuming") != std::string::npos) break;  // it has been read
    EXPECT_TRUE(ended(outcome, 1, {"memory"})) << fault;
    ++stopped;
  }
  EXPECT_GT(stopped, 4);
}

TEST(Faults, OnlyASnapshotsFailureEndsARun) {
  const TinyExperiment experiment;
  for (const char* name : {"summary.csv/x", "report.html/x", "tensorboard", "log.txt/x"})
    write_text(experiment / name, "");
  ASSERT_TRUE(ended(
      experiment.train(), 0,
      {"without summary.csv", "without report.html", "without tensorboard/", "without its log"}));
  EXPECT_EQ(experiment.snapshot().state.position, (Position{2, 0}));
}

TEST(Faults, AHangUpOrAClosedPipeStillSaves) {
  const TinyExperiment experiment;
  Process hung_up(experiment.command({"solver.epochs=10000"}));
  hung_up.await("] lr ");
  hung_up.signal(SIGHUP);
  EXPECT_TRUE(ended(hung_up.wait(), 128 + SIGHUP, {"Saved in epoch"}));

  const TinyExperiment piped;
  std::string line;
  for (const std::string& word : piped.command()) line += shell_word(word) + ' ';
  ASSERT_TRUE(ended(run({"sh", "-c", line + "2>&1 | sed '/] lr /q'"}), 0));
  EXPECT_EQ(piped.snapshot().state.position, (Position{2, 0}));
}

TEST(Faults, UnreadableFilesCountOverAllRanksAndLaunches) {
  for (const Words& way : {Words{"--nproc=2", "data_loader.batch_size=4"}, Words{}}) {
    const TinyExperiment experiment;
    for (int i = 0; i < 8; ++i)
      write_text(experiment / fmt::format("data/train/ring/{}.png", i), "");
    EXPECT_TRUE(ended(experiment.train(way + Words{"data_loader.max_unreadable=0.14"}), 2,
                      {"8 of 48 samples are unreadable"}));
  }
  const TinyExperiment experiment;
  write_text(experiment / "data/train/ring/0.png", "");
  ASSERT_TRUE(ended(experiment.train({"solver.epochs=1"}), 0));
  EXPECT_EQ(experiment.snapshot().state.unreadable.size(), 1);
  const Outcome again = experiment.train({"data_loader.max_unreadable=0"});
  EXPECT_TRUE(ended(again, 2, {"1 of 48"}));
  EXPECT_THAT(again.err, Not(HasSubstr("] lr ")));
}

TEST(Faults, ACacheThatIsCutShortOrStaleChangesNoResult) {
  const Words recipe{"data_loader.cache=disk", "solver.epochs=12"};
  const TinyExperiment unbroken;
  const TinyExperiment cut;
  ASSERT_TRUE(ended(unbroken.train(recipe), 0));
  Process process(cut.command(recipe));
  process.await("Epoch 3/");
  for (const std::string& name : names_in(cut / "cache"))
    fs::resize_file(cut / "cache" / name, 100);
  ASSERT_TRUE(ended(process.wait(), 0, {"cut short"}));
  EXPECT_TRUE(same_run(cut, unbroken));

  const auto cache_bytes = [&] {
    return fs::file_size(unbroken / "cache" / names_in(unbroken / "cache").at(0));
  };
  const auto before = cache_bytes();
  for (const fs::path& file : fs::recursive_directory_iterator(unbroken / "data"))
    fs::permissions(file, fs::perms::owner_all);
  ASSERT_TRUE(ended(unbroken.train(recipe + Words{"solver.epochs=13"}), 0));
  EXPECT_EQ(cache_bytes(), before);
}

TEST(Faults, KilledRanksLeaveNothingInSharedMemory) {
  const TinyExperiment experiment;
  Process process(
      experiment.command({"--nproc=2", "data_loader.cache=memory", "solver.epochs=10000"}));
  process.await("] lr ");
  std::ifstream maps(fmt::format("/proc/{}/maps", process.children().at(0)));
  int caches = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(".pixels") == std::string::npos) continue;
    EXPECT_THAT(line, testing::EndsWith("(deleted)"));
    ++caches;
  }
  EXPECT_EQ(caches, 2);
}

}  // namespace
}  // namespace trainer::test
