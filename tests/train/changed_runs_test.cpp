#include "support/experiment.h"
#include "support/paths.h"

// Runs whose cache_key change between launches.

namespace trainer::test {
namespace {

TEST(ChangedRuns, ResumingAnotherRunAtAnEarlierEpochActsOnce) {
  const TinyExperiment other;
  ASSERT_TRUE(ended(other.train({"solver.epochs=4"}), 0));
  const TinyExperiment own;
  const Words request{"model.resume=" + (other / "snapshot/last.pth.tar").string(),
                      "solver.start_epoch=1"};
  ASSERT_TRUE(ended(own.train(request), 0, {"after epoch 1"}));
  ASSERT_TRUE(ended(own.train(request + Words{"solver.epochs=3"}), 0, {"after epoch 2"}));
  for (const std::string& name : names_in(own / "snapshot")) {
    if (name.ends_with(".pth.tar"))
      EXPECT_LE(load_snapshot(own / "snapshot" / name).state.position, (Position{3, 0})) << name;
  }
  const RunState best = own.snapshot("model_best").state;
  EXPECT_EQ(best.position.epoch, own.snapshot().state.best.epoch + 1);
}

TEST(ChangedRuns, AnotherValidationSetRanksAnew) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train({"solver.epochs=4"}), 0));
  fs::rename(experiment / "data/val/ring", experiment / "swap");
  fs::rename(experiment / "data/val/disc", experiment / "data/val/ring");
  ASSERT_TRUE(ended(experiment.train({"solver.epochs=5", "solver.lr=0"}), 0,
                    {"ranked anew", "best-until-4"}));
  EXPECT_EQ(experiment.snapshot("model_best").state.best.epoch, 4);
  EXPECT_LT(experiment.snapshot("best-until-4").state.best.epoch, 4);
}

TEST(ChangedRuns, TheSnapshotIsEnoughOnceThePretrainedFileHasGone) {
  const TempDir folder;
  const TinyExperiment unbroken;
  const TinyExperiment resumed;
  ask_oracle("weights.hub_folder",
             {{"folder", folder / "model"}, {"image", unbroken / "data/train/ring/0.png"}});
  const Words recipe{"model.name=resnet18", "augmentation.img_size=0", "solver.lr=0.001",
                     "model.pretrained_path=" + (folder / "model").string()};
  ASSERT_TRUE(ended(unbroken.train(recipe), 0));
  ASSERT_TRUE(ended(resumed.train(recipe + Words{"solver.epochs=1"}), 0));
  fs::remove_all(folder / "model");
  ASSERT_TRUE(ended(resumed.train(recipe), 0, {"stands in for"}));
  EXPECT_TRUE(same_run(resumed, unbroken));
}

TEST(ChangedRuns, ADivergedRunFailsAndItsAdviceWorks) {
  for (const char* rate : {"solver.lr=1e4", "solver.lr=1e9"}) {
    const TinyExperiment experiment;
    const Outcome ruined = experiment.train({rate, "solver.epochs=6"});
    ASSERT_TRUE(ended(ruined, 1, {"diverged", "Lower solver.lr"}));
    const Words advice =
        ruined.err.find("--restart") == std::string::npos ? Words{} : Words{"--restart"};
    EXPECT_TRUE(ended(experiment.train(advice + Words{"solver.epochs=6"}), 0)) << rate;
  }
}

TEST(ChangedRuns, AnOptimizerHasItsOwnEpsilonButAResumedRunKeepsIts) {
  const auto eps_of = [](const TinyExperiment& experiment) {
    return experiment.snapshot().state.config["solver.opt_eps"].get<double>();
  };
  const TinyExperiment fresh;
  ASSERT_TRUE(ended(fresh.train({"solver.opt=lamb", "solver.epochs=1"}), 0));
  EXPECT_EQ(eps_of(fresh), 1e-6);
  const TinyExperiment earlier;
  ASSERT_TRUE(
      ended(earlier.train({"solver.opt=lamb", "solver.epochs=1", "solver.opt_eps=1e-8"}), 0));
  ASSERT_TRUE(ended(earlier.train({"solver.opt=lamb"}), 0));
  EXPECT_EQ(eps_of(earlier), 1e-8);
}

TEST(ChangedRuns, ManyShortEpochsDoNotEachRewriteTheResultsButAllEndUpInThem) {
  constexpr int kEpochs = 200;
  const TinyExperiment experiment(2, 1);
  const TempDir scratch;
  ASSERT_TRUE(
      ended(run(Words{fmt::format("LD_PRELOAD={}", kFaultsLibrary),
                      "FAULT_FOLDER=" + (experiment / ".summary.csv").string(),
                      "FAULT_TALLY=" + (scratch / "tally").string()} +
                experiment.command({fmt::format("solver.epochs={}", kEpochs), "solver.lr=0"})),
            0));
  const int writes = Json::parse(read_text(scratch / "tally"))[1];
  EXPECT_THAT(writes, AllOf(testing::Gt(100), testing::Lt(kEpochs)));
  EXPECT_EQ(experiment.summary().size(), kEpochs);
}

TEST(ChangedRuns, ARunningTensorBoardFollowsARunThatGoesBack) {
  const TinyExperiment experiment;
  const Answer steps = ask_oracle(
      "files.watch_tensorboard",
      {{"folder", experiment / "tensorboard"},
       {"commands",
        {experiment.command({"solver.epochs=3"}),
         experiment.command({"solver.epochs=2", "solver.start_epoch=1", "solver.lr=0.125"})}}});
  EXPECT_EQ(steps.text(), "0:0.05 1:0.125");
}

}  // namespace
}  // namespace trainer::test
