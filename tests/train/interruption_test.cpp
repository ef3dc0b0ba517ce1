#include <csignal>
#include <thread>

#include "core/system.h"
#include "device/accelerator.h"
#include "support/comparison.h"
#include "support/paths.h"

// Runs that are killed, signalled, or let down by their disk.

namespace trainer::test {
namespace {

const std::string kStepLine = "] lr ";

void expect_kills_change_nothing(const Words& setup, int ranks,
                                 const std::string& logged = "Training:") {
  // scripts/soak.sh raises this.
  const int kills = std::stoi(environment_variable("TRAINER_KILLS").value_or("5"));
  const Words recipe = everything_on() + setup +
                       Words{fmt::format("--nproc={}", ranks),
                             fmt::format("data_loader.batch_size={}", 4 / ranks + 1),
                             fmt::format("solver.epochs={}", 2 * kills + 2)};
  const TinyExperiment unbroken;
  ASSERT_TRUE(ended(unbroken.train(recipe), 0, {logged}));

  const TinyExperiment killed;
  Rng rng = test_rng(ranks);
  int resumed_mid_epoch = 0;
  for (int i = 0; i < kills; ++i) {
    Process process(
        killed.command(recipe + Words{fmt::format("data_loader.workers={}", rng.between(1, 4)),
                                      fmt::format("solver.recovery_steps={}", rng.between(1, 2))}));
    process.await(kStepLine, rng.between(3, 6));
    std::this_thread::sleep_for(std::chrono::microseconds(rng.below(30000)));
    process.signal(SIGKILL);
    const Outcome outcome = process.wait();
    ASSERT_TRUE(ended(outcome, -SIGKILL));
    EXPECT_THAT(outcome.err, Not(HasSubstr("damaged")));
    if (outcome.err.find("recovery-") != std::string::npos) ++resumed_mid_epoch;
  }
  ASSERT_TRUE(ended(killed.train(recipe), 0, {"Resuming from", logged}));
  EXPECT_GT(resumed_mid_epoch, 0);
  EXPECT_TRUE(same_run(killed, unbroken));
}

using Kills = OnEachDevice;

TEST_P(Kills, OneProcessResumesToTheSameBits) {
  expect_kills_change_nothing({"device=" + GetParam(), "deterministic=true", "threads=2"}, 1);
}

INSTANTIATE_ON_EACH_DEVICE(Kills);

using GraphKills = OnEachDevice;

// Each start runs its first batches eagerly, where the unbroken run replays them.
TEST_P(GraphKills, ResumeToTheSameBitsWithoutAccumulationAndInFloat16) {
  expect_kills_change_nothing({"device=cuda", "deterministic=true", "solver.grad_accum_steps=1",
                               "amp=true", "augmentation.img_size=16"},
                              1, kRunsAsAGraph);
}

TEST_P(GraphKills, ResumeToTheSameBitsOnTwoRanks) {
  if (accelerator::device_count() < 2) GTEST_SKIP() << "NCCL needs two GPUs";
  expect_kills_change_nothing({"device=cuda", "deterministic=true", "augmentation.img_size=16"}, 2,
                              kRunsAsAGraph);
}

INSTANTIATE_ON_A_GPU(GraphKills);

TEST(KillsOnRanks, TwoResumeToTheSameBits) { expect_kills_change_nothing({}, 2); }

TEST(KillsOnRanks, ThreeResumeToTheSameBits) { expect_kills_change_nothing({}, 3); }

TEST(Signals, EachSavesAndTheRunGoesOnToTheSameBits) {
  const Words recipe = everything_on() + Words{"solver.epochs=12", "amp=true", "amp_dtype=float16",
                                               "augmentation.img_size=16"};
  const TinyExperiment unbroken;
  const TinyExperiment stopped;
  ASSERT_TRUE(ended(unbroken.train(recipe), 0));
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) {
    Process process(stopped.command(recipe));
    process.await(kStepLine);
    process.signal(signal);
    ASSERT_TRUE(ended(process.wait(), 128 + signal, {"Saved in epoch"}));
  }
  ASSERT_TRUE(ended(stopped.train(recipe), 0, {"recovery-"}));
  EXPECT_TRUE(same_run(stopped, unbroken));
}

TEST(Signals, ASecondCtrlCExitsWithoutSaving) {
  const TinyExperiment experiment;
  // The first signal is acted on only after the step, which is long.
  Process process(experiment.command(
      {"model.name=resnet110", "augmentation.img_size=48", "data_loader.batch_size=48"}));
  process.await("Training:");
  process.signal(SIGINT);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  process.signal(SIGINT);
  EXPECT_TRUE(ended(process.wait(), 130));
  EXPECT_FALSE(fs::exists(experiment / "snapshot"));
}

TEST(Signals, TorchrunsSigtermDuringEvaluationSavesBeforeItsDeadline) {
  const TinyExperiment experiment(8, 300);
  const Words recipe{"solver.epochs=1", "data_loader.vbatch_size=1"};
  Process process(experiment.torchrun({"--nproc-per-node=2"}, recipe));
  process.await("[3/3]");
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  process.signal(SIGTERM);
  EXPECT_THAT(process.wait(25).err, HasSubstr("Saved in epoch 1, after update 3"));
  const Outcome resumed = experiment.train(recipe);
  ASSERT_TRUE(ended(resumed, 0, {"Epoch 1/1 done"}));
  EXPECT_THAT(resumed.err, Not(HasSubstr(kStepLine)));
}

TEST(Damage, AKillBetweenTheRowAndTheSnapshotLeavesOneRowPerEpoch) {
  const TinyExperiment unbroken;
  const TinyExperiment cut;
  ASSERT_TRUE(ended(unbroken.train({"solver.epochs=3"}), 0));
  ASSERT_TRUE(ended(cut.train(), 0));
  fs::copy_file(unbroken / "summary.csv", cut / "summary.csv",
                fs::copy_options::overwrite_existing);
  write_text(cut / "snapshot/.recovery-2-1.pth.tar.tmp", "half a snapshot");
  fs::remove(cut / "snapshot/model_best.pth.tar");
  ASSERT_TRUE(
      ended(cut.train({"solver.epochs=3"}), 0, {"Resuming from", "last.pth.tar after epoch 2"}));
  EXPECT_TRUE(same_run(cut, unbroken));
  EXPECT_EQ(names_in(cut / "snapshot"), names_in(unbroken / "snapshot"));
}

TEST(Damage, ADamagedNewestSnapshotFallsBackLoudly) {
  const Words recipe{"solver.epochs=3", "solver.checkpoint_hist=1"};
  const TinyExperiment unbroken;
  ASSERT_TRUE(ended(unbroken.train(recipe), 0));
  for (const bool truncated : {true, false}) {
    const TinyExperiment damaged;
    ASSERT_TRUE(ended(damaged.train(recipe + Words{"solver.epochs=2"}), 0));
    std::string bytes = read_text(damaged / "snapshot/last.pth.tar");
    if (truncated) bytes.resize(bytes.size() / 2);
    bytes[bytes.size() / 3] ^= 1;
    write_text(damaged / "snapshot/last.pth.tar", bytes);
    ASSERT_TRUE(
        ended(damaged.train(recipe), 0,
              {"warning: cannot load", truncated ? "cut short" : "checksum", "after epoch 1"}));
    EXPECT_TRUE(same_run(damaged, unbroken));
    EXPECT_EQ(read_text(damaged / "snapshot/last.pth.tar.damaged"), bytes);
  }
}

TEST(Damage, ARunWithNoWholeSnapshotIsNotSilentlyStartedAgain) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train({"solver.epochs=1"}), 0));
  write_text(experiment / "snapshot/last.pth.tar", "");
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_TRUE(ended(experiment.train(), 2, {"every snapshot"}));
  EXPECT_EQ(experiment.summary().size(), 1);
}

Words with_fault(const std::string& fault, const Words& command) {
  return Words{fmt::format("LD_PRELOAD={}", kFaultsLibrary), fault} + command;
}

TEST(Disk, SavingNeedsNoHardLinks) {
  const TinyExperiment linked;
  const TinyExperiment copied;
  ASSERT_TRUE(ended(linked.train(), 0));
  ASSERT_TRUE(ended(run(with_fault("FAULT_NO_LINKS=1", copied.command())), 0));
  EXPECT_EQ(fs::hard_link_count(copied / "snapshot/last.pth.tar"), 1);
  EXPECT_EQ(names_in(copied / "snapshot"), names_in(linked / "snapshot"));
  EXPECT_TRUE(same_run(copied, linked));
}

TEST(Disk, AFullOneIsAClearErrorAndOlderSnapshotsStayWhole) {
  const TinyExperiment unbroken;
  const TinyExperiment full;
  ASSERT_TRUE(ended(unbroken.train({"solver.epochs=3"}), 0));
  // Room for one snapshot and a half.
  EXPECT_TRUE(ended(run(with_fault("FAULT_FREE_BYTES=1000000", full.command({"solver.epochs=3"}))),
                    1, {"cannot write", "No space left on device"}));
  EXPECT_EQ(full.snapshot().state.position, (Position{1, 0}));
  EXPECT_THAT(names_in(full / "snapshot"), Not(testing::Contains(HasSubstr(".tmp"))));
  ASSERT_TRUE(ended(full.train({"solver.epochs=3"}), 0));
  EXPECT_TRUE(same_run(full, unbroken));
}

TEST(Folder, TwoRunsCannotShareOne) {
  const TinyExperiment experiment;
  Process first(experiment.command({"solver.epochs=10000"}));
  first.await(kStepLine);
  EXPECT_TRUE(ended(experiment.train(), 2, {"another run is using"}));
  first.signal(SIGTERM);
  EXPECT_TRUE(ended(first.wait(), 143));
}

}  // namespace
}  // namespace trainer::test
