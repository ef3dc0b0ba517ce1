#include "support/experiment.h"
#include "support/labelled.h"
#include "tools/init/demo.h"

namespace trainer::test {
namespace {

// Three further images of each class.
void add_test_split(const TinyExperiment& experiment) {
  draw_demo_data(experiment / "more", 10, 3);
  fs::rename(experiment / "more/val", experiment / "data/test");
}

TEST(TestSplit, IsScoredOnceWithTheBestWeightsAndNeverSteersTheRun) {
  const TinyExperiment with;
  const TinyExperiment without;
  add_test_split(with);
  const Words recipe = everything_on() + Words{"solver.epochs=4"};
  ASSERT_TRUE(ended(with.train(recipe), 0, {"Test: top-1"}));
  ASSERT_TRUE(ended(without.train(recipe), 0));
  EXPECT_TRUE(same_run(with, without));
  EXPECT_FALSE(fs::exists(without / "test.json"));

  const Json test = read_json(with / "test.json");
  EXPECT_EQ(test["samples"], 18);
  EXPECT_EQ(test["epoch"], with.snapshot().state.best.epoch);
  EXPECT_THAT(read_text(with / "report.html"), HasSubstr(R"("test":{"top1")"));
  EXPECT_TRUE(succeeded_without(with.train(recipe), "Test:"));
  for (const Words& choice : {Words{"--split", "test"}, {"--data", with / "data/test"}})
    EXPECT_EQ(Json::parse(with.call(Words{"eval"} + choice).out)["loss"], test["loss"]);
  EXPECT_EQ(Json::parse(with.call({"eval", "--split", "train"}).out)["samples"], 48);
  EXPECT_TRUE(ended(without.call({"eval", "--split", "test"}), 2, {"no folder or table 'test'"}));
}

TEST(TestSplit, IsNoneIfTheRunValidatesOnIt) {
  const TinyExperiment experiment;
  add_test_split(experiment);
  ASSERT_TRUE(ended(experiment.train({"data_loader.val_split=test"}), 0, {"18 validation"}));
  EXPECT_FALSE(fs::exists(experiment / "test.json"));
}

TEST(TestSplit, OneThatCannotBeScoredStopsNoRunUnlessItWasNamed) {
  const Words brief{"solver.epochs=1"};
  const TinyExperiment unlabelled;
  write_text(unlabelled / "data/test/1.png", read_text(unlabelled / "data/train/ring/0.png"));
  EXPECT_TRUE(ended(unlabelled.train(brief), 0, {"has no labels, and is left alone"}));
  EXPECT_FALSE(fs::exists(unlabelled / "test.json"));

  const TinyExperiment foreign;
  for (const std::string name : {"cat", "ring"})
    write_text(foreign / "data/test" / name / "1.png",
               read_text(foreign / "data/train/ring/0.png"));
  EXPECT_TRUE(ended(foreign.train({"data_loader.test_split=test"}), 2, {"cat"}));
  EXPECT_TRUE(ended(foreign.train(brief), 0, {"will not be scored"}));

  const TinyExperiment broken;
  write_text(broken / "data/test/ring/1.png", "no image");
  EXPECT_TRUE(ended(broken.train(brief), 0, {"the test split is not scored"}));
}

TEST(Validation, ASetTooSmallToTellEpochsApartIsCalledThat) {
  const std::string verdict = "too small to tell epochs apart";
  EXPECT_TRUE(ended(TinyExperiment().train({"solver.lr=0"}), 0, {verdict, "of 12 samples"}));
  EXPECT_TRUE(succeeded_without(
      TinyExperiment(8, 167).train({"solver.lr=0", "data_loader.vbatch_size=200"}), verdict));
}

TEST(Validation, AnUndefinedMetricIsRefusedAndTheEpochIsKept) {
  const TinyExperiment experiment;
  write_text(experiment / "data/val.csv", "val/ring/8.png,ring\nval/ring/9.png,ring\n");
  EXPECT_TRUE(ended(experiment.train({"eval.eval_metric=auroc"}), 2, {"auroc is undefined"}));
  EXPECT_TRUE(ended(experiment.train({"eval.eval_metric=ece"}), 0, {"in epoch 1, after update 6"}));
}

TEST(TrainingLogs, HaveTrainingScoresUnlessMixedAndKeepEveryNthEpoch) {
  const TinyExperiment experiment(8, 8);
  // The model stands still, and sees in training what it is then scored on.
  const Words recipe{"model.name=vit_tiny_patch16_224",
                     "augmentation.img_size=16",
                     "solver.lr=0",
                     "solver.min_lr=0",
                     "augmentation.no_aug=true",
                     "augmentation.crop_pct=1",
                     "augmentation.train_interpolation=bicubic",
                     "data_loader.val_split=train",
                     "augmentation.mixup=1",
                     "augmentation.mixup_off_epoch=1",
                     "solver.grad_accum_steps=2",
                     "solver.epochs=5",
                     "solver.save_ckpt_freq=2",
                     "solver.checkpoint_hist=1"};
  ASSERT_TRUE(ended(experiment.train(recipe), 0));
  const Summary rows = experiment.summary();
  EXPECT_TRUE(std::isnan(rows[0].at("train_top1")));
  for (const std::string score : {"top1", "top5"})
    EXPECT_NEAR(rows[1].at("train_" + score), rows[1].at("eval_" + score), 1e-4);
  EXPECT_THAT(read_text(experiment / "summary.csv"),
              testing::StartsWith("epoch,train_loss,eval_loss,eval_top1,eval_top5,lr,train_seconds,"
                                  "eval_seconds,data_wait_seconds,images_per_s,"));
  EXPECT_THAT(names_in(experiment / "snapshot"),
              testing::IsSupersetOf({"epoch-2.pth.tar", "epoch-4.pth.tar"}));
  EXPECT_EQ(experiment.snapshot("epoch-4").state.position.epoch, 4);
  EXPECT_FALSE(fs::exists(experiment / "snapshot/epoch-3.pth.tar"));
}

}  // namespace
}  // namespace trainer::test
