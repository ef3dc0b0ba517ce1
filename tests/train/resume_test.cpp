#include "support/experiment.h"

// Runs that are taken up again on purpose.

namespace trainer::test {
namespace {

using testing::Contains;

TEST(Resume, AFinishedRunIsNotRedoneAndMoreEpochsExtendIt) {
  const TinyExperiment straight;
  const TinyExperiment extended;
  ASSERT_TRUE(ended(straight.train({"solver.epochs=3"}), 0));
  ASSERT_TRUE(ended(extended.train(), 0));
  const auto written = fs::last_write_time(extended / "snapshot/last.pth.tar");
  EXPECT_TRUE(ended(extended.train(), 0, {"already finished"}));
  EXPECT_EQ(fs::last_write_time(extended / "snapshot/last.pth.tar"), written);
  EXPECT_TRUE(ended(extended.train({"solver.epochs=3"}), 0, {"solver.epochs from 2 to 3"}));
  EXPECT_TRUE(same_run(extended, straight));
}

TEST(Resume, TheBestModelStaysWhenLaterEpochsAreWorse) {
  const TinyExperiment experiment;
  const Words recipe{"eval.eval_metric=loss", "solver.checkpoint_hist=2"};
  ASSERT_TRUE(ended(experiment.train(recipe), 0));
  const std::string best = read_text(experiment / "snapshot/model_best.pth.tar");
  const std::string scores = read_text(experiment / "eval.json");
  ASSERT_TRUE(ended(experiment.train(recipe + Words{"solver.epochs=4", "solver.lr=30"}), 0,
                    {"solver.lr from 0.05 to 30"}));
  EXPECT_EQ(read_text(experiment / "snapshot/model_best.pth.tar"), best);
  EXPECT_EQ(read_text(experiment / "eval.json"), scores);
  EXPECT_THAT(names_in(experiment / "snapshot"),
              ElementsAre("checkpoint-1.pth.tar", "checkpoint-2.pth.tar", "last.pth.tar",
                          "model_best.pth.tar", "previous.pth.tar"));
}

TEST(Resume, ChangesThatCannotWorkAreRefusedAndTouchNothing) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train(), 0));
  const std::string resolved = read_text(experiment / "config.resolved.yaml");
  EXPECT_TRUE(ended(experiment.train({"model.name=resnet14"}), 2, {"model.name", "resnet8"}));
  EXPECT_TRUE(ended(experiment.train({"solver.opt=adam"}), 2, {"no_resume_opt"}));
  for (const char* split : {"data/train", "data/val"})
    fs::rename(experiment / split / "moon", experiment / split / "luna");
  EXPECT_TRUE(ended(experiment.train(), 2, {"differing at 'luna'"}));
  EXPECT_EQ(read_text(experiment / "config.resolved.yaml"), resolved);
}

TEST(Resume, NoResumeOptResetsTheOptimizerOnce) {
  const TinyExperiment experiment;
  const Words change{"solver.opt=adam", "model.no_resume_opt=true"};
  ASSERT_TRUE(ended(experiment.train(), 0));
  ASSERT_TRUE(ended(experiment.train(change + Words{"solver.epochs=3"}), 0));
  ASSERT_TRUE(ended(experiment.train(change + Words{"solver.epochs=4"}), 0));
  EXPECT_EQ(experiment.snapshot().optimizer.at(0).second.item<float>(), 12);
}

TEST(Resume, ModelResumeContinuesAnotherFoldersRunOnce) {
  const TinyExperiment source;
  const TinyExperiment branch;
  ASSERT_TRUE(ended(source.train({"solver.epochs=3"}), 0));
  const Words resume{"model.resume=" + (source / "snapshot/checkpoint-1.pth.tar").string()};
  ASSERT_TRUE(ended(branch.train({"seed=9", "solver.epochs=1"}), 0));
  const std::string unrelated = read_text(branch / "snapshot/model_best.pth.tar");
  ASSERT_TRUE(ended(branch.train(resume), 0, {"checkpoint-1.pth.tar after epoch 1"}));
  EXPECT_EQ(read_text(branch / "snapshot/superseded/model_best.pth.tar"), unrelated);
  ASSERT_TRUE(
      ended(branch.train(resume + Words{"solver.epochs=3"}), 0, {"last.pth.tar after epoch 2"}));
  EXPECT_TRUE(same_run(branch, source));
}

TEST(Resume, GoingBackSetsLaterSnapshotsAsideAndLosesNone) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train({"solver.epochs=3"}), 0));
  const std::string last = read_text(experiment / "snapshot/last.pth.tar");
  ASSERT_TRUE(ended(
      experiment.train({"model.resume=" + (experiment / "snapshot/checkpoint-1.pth.tar").string(),
                        "solver.lr=0.01"}),
      0));
  EXPECT_EQ(read_text(experiment / "snapshot/superseded/last.pth.tar"), last);
  ASSERT_EQ(experiment.summary().size(), 2);
  EXPECT_EQ(experiment.summary()[1].at("lr"), 0.01);
  EXPECT_TRUE(ended(experiment.train({"solver.lr=0.01"}), 0, {"already finished, after 2 epochs"}));
}

TEST(Resume, StartEpochMovesTheRunOnce) {
  const TinyExperiment experiment;
  const Words recipe{"solver.start_epoch=4", "solver.decay_epochs=4"};
  ASSERT_TRUE(ended(experiment.train({"solver.epochs=1"}), 0));
  ASSERT_TRUE(ended(experiment.train(recipe + Words{"solver.epochs=5"}), 0));
  ASSERT_TRUE(ended(experiment.train(recipe + Words{"solver.epochs=6"}), 0, {"after epoch 5"}));
  const Summary rows = experiment.summary();
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[1].at("epoch"), 4);
  EXPECT_EQ(rows[1].at("lr"), 0.005);
}

TEST(Resume, AnotherProgramsSnapshotsAreNeverReplaced) {
  const TinyExperiment experiment;
  c10::impl::GenericDict weights(c10::AnyType::get(), c10::AnyType::get());
  weights.insert("w", at::ones({1}));
  std::string bytes;
  write_pth(weights, [&](std::string_view part) { bytes += part; });
  write_text(experiment / "snapshot/checkpoint-350.pth.tar", bytes);
  EXPECT_TRUE(ended(experiment.train(), 2, {"another program wrote"}));
  EXPECT_THAT(names_in(experiment / "snapshot"), ElementsAre("checkpoint-350.pth.tar"));
}

TEST(Snapshots, AreTakenByEpochStepsAndWallTimeAndTwoAreKept) {
  const std::vector<std::pair<std::string, Words>> cases{
      {"solver.recovery_interval=1", {"recovery-2-0.pth.tar", "recovery-3-0.pth.tar"}},
      {"solver.recovery_steps=5", {"recovery-1-4.pth.tar", "recovery-2-3.pth.tar"}},
      {"solver.recovery_minutes=1e-9", {"recovery-2-5.pth.tar", "recovery-2-6.pth.tar"}}};
  for (const auto& [setting, expected] : cases) {
    const TinyExperiment experiment;
    write_text(experiment / "snapshot/checkpoint-mine.pth.tar", "not trainer's");
    ASSERT_TRUE(ended(experiment.train({"solver.epochs=3", setting}), 0));
    Words names = names_in(experiment / "snapshot");
    EXPECT_THAT(names, Contains("checkpoint-mine.pth.tar"));
    std::erase_if(names, [](const std::string& name) { return !name.starts_with("recovery"); });
    EXPECT_EQ(names, expected);
  }
}

TEST(EarlyStopping, EndsTheRunAndItStaysEnded) {
  const TinyExperiment experiment;
  const Words frozen{"solver.epochs=50", "solver.early_stop_epochs=2", "solver.lr=0",
                     "BN.bn_momentum=0"};
  ASSERT_TRUE(ended(experiment.train(frozen), 0, {"Stopping early"}));
  EXPECT_TRUE(ended(experiment.train(frozen), 0, {"already finished"}));
  EXPECT_EQ(experiment.summary().size(), 3);
}

}  // namespace
}  // namespace trainer::test
