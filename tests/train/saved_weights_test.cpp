#include "config/config.h"
#include "media/decode.h"
#include "support/experiment.h"
#include "support/paths.h"

// Weights as other programs, and earlier runs, saved them.

namespace trainer::test {
namespace {

class SavedWeights : public testing::Test {
 protected:
  SavedWeights() { save_image(folder_ / "a.png", noise_image({32, 32}, 0)); }

  Outcome predict(const std::string& file, const Words& keys = {"model.name=resnet18"}) const {
    return run(Words{kExecutable, "predict", "--logits", "--checkpoint", folder_ / file,
                     folder_ / "a.png", "augmentation.img_size=32", "augmentation.crop_pct=1"} +
               keys);
  }

  static testing::AssertionResult gives(const Outcome& outcome, const at::Tensor& logits,
                                        const Words& logged = {}) {
    if (auto result = ended(outcome, 0, logged); !result) return result;
    return close(at::tensor(Json::parse(outcome.out)["logits"].get<std::vector<float>>()), logits,
                 1e-4);
  }

  Answer save(const std::string& function) const {
    return ask_oracle("weights." + function,
                      {{"folder", folder_.path()}, {"image", folder_ / "a.png"}});
  }

  const TempDir folder_;
};

TEST_F(SavedWeights, AreFoundUnderAnyWrapperAndWithAnyHead) {
  const at::Tensor logits = save("wrapped").tensor();
  EXPECT_TRUE(gives(predict("lightning.ckpt"), logits, {"lie under: 'net.'", "criterion.weight"}));
  EXPECT_TRUE(gives(predict("mmpretrain.pth"), logits, {"'backbone.'", "head.fc.weight"}));
  EXPECT_TRUE(gives(predict("dropout.pth"), logits, {"the head, by its shape: fc.1.weight"}));
  EXPECT_TRUE(gives(predict("averaged.pth"), logits));
  EXPECT_TRUE(ended(predict("two.pth"), 2, {"both", "finetune.model_prefix"}));
  EXPECT_TRUE(ended(predict("neck.pth"), 2, {"neck.weight"}));
}

TEST_F(SavedWeights, AreTakenAtTheirWord) {
  const Answer timm = save("described");
  EXPECT_TRUE(gives(predict("ema.pth"), timm["ema"].tensor(), {"EMA"}));
  EXPECT_TRUE(
      gives(predict("arch.pth", {}), timm["arch"].tensor(), {"The model is tf_efficientnet_b0"}));
  EXPECT_TRUE(ended(predict("arch.pth", {"model.name=efficientnet_b0"}), 0,
                    {"says that it is of tf_efficientnet_b0"}));
  EXPECT_TRUE(ended(predict("arguments", {}), 2, {"model_args", "act_layer"}));
  EXPECT_TRUE(ended(predict("ema.pth", {"model.name=resnet18.tv_in1k"}), 0,
                    {"preprocessing of timm's default tag"}));

  const Json line = Json::parse(predict("sigmoid.pth").out);
  EXPECT_NEAR(line["top"][0]["prob"].get<double>(),
              timm["sigmoid"].tensor().sigmoid().item<double>(), 1e-4);

  write_text(folder_ / "pointer.pth",
             "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n");
  EXPECT_TRUE(ended(predict("pointer.pth"), 2, {"Git LFS pointer"}));
}

TEST_F(SavedWeights, WhatCheckPassesTrains) {
  save("not_finite");
  const TinyExperiment experiment;
  EXPECT_TRUE(ended(
      experiment.call({"check"}, {"model.name=resnet18",
                                  "model.initial_checkpoint=" + (folder_ / "nan.pth").string()}),
      2, {"conv1.weight is not finite"}));
  const TinyExperiment teacher(2, 1);
  ASSERT_TRUE(ended(teacher.train({"model.name=vit_tiny_patch16_224", "augmentation.img_size=32",
                                   "solver.epochs=1", "solver.lr=0"}),
                    0));
  EXPECT_TRUE(ended(
      experiment.call({"check"}, {"augmentation.img_size=32", "augmentation.progressive_size=16",
                                  "distill.teacher_checkpoint=" +
                                      (teacher / "snapshot/last.pth.tar").string()}),
      2, {"progressive_size"}));
}

TEST_F(SavedWeights, AHeadFollowsTheNamesOfItsClasses) {
  const TinyExperiment first;
  ASSERT_TRUE(ended(first.train(), 0));
  const Snapshot trained = first.snapshot();
  const auto head_of = [](const Snapshot& snapshot) {
    return snapshot.weights.at(snapshot.weights.size() - 2).second;
  };
  const std::string file = first / "snapshot/last.pth.tar";

  // "arc" moves every other class down, and "cross" goes.
  const TinyExperiment renamed;
  for (const char* split : {"data/train", "data/val"})
    fs::rename(renamed / split / "triangle", renamed / split / "arc");
  ASSERT_TRUE(
      ended(renamed.train({"model.initial_checkpoint=" + file, "solver.lr=0", "solver.epochs=1"}),
            0, {"5 classes taken by their names, and 1 new"}));
  EXPECT_TRUE(head_of(renamed.snapshot()).slice(0, 1).equal(head_of(trained).slice(0, 0, 5)));

  // A student that is its teacher, in another order, has nothing to learn.
  const TinyExperiment student;
  write_text(student / "map.txt", "triangle\nsquare\nring\nmoon\ndisc\ncross\n");
  const Words teacher_outputs{"model.initial_checkpoint=" + file,
                              "distill.teacher_checkpoint=" + file, "distill.kd_alpha=1",
                              "solver.lr=0", "solver.epochs=1"};
  const TinyExperiment in_order;
  ASSERT_TRUE(ended(in_order.train(teacher_outputs), 0));
  ASSERT_TRUE(ended(student.train(teacher_outputs +
                                  Words{"data_loader.class_map=" + (student / "map.txt").string()}),
                    0));
  EXPECT_NEAR(student.summary()[0].at("train_loss"), in_order.summary()[0].at("train_loss"), 1e-4);
}

TEST_F(SavedWeights, ANewHeadStartsNearTheLossOfGuessing) {
  save("efficientnet");
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train({"model.name=efficientnet_b0",
                                      "model.initial_checkpoint=" + (folder_ / "b0.pth").string(),
                                      "data_loader.ignore=['[cdms]*']", "augmentation.img_size=64",
                                      "solver.lr=0", "solver.epochs=1"}),
                    0, {"of 2 classes"}));
  EXPECT_NEAR(experiment.summary()[0].at("train_loss"), std::log(2), 0.15);
}

TEST_F(SavedWeights, TimmsNullsAndFalsesKeepTheirMeaning) {
  write_text(folder_ / "args.yaml",
             "model: hf-hub:timm/swin_tiny_patch4_window7_224.ms_in1k\npretrained: "
             "false\ndrop_path: null\nopt_eps: null\n");
  ASSERT_TRUE(
      ended(run({kExecutable, "init", folder_ / "exp", "--from", folder_ / "args.yaml"}), 0));
  const Config config = load_config(folder_ / "exp");
  EXPECT_EQ(config.model.drop_path, 0.1);
  EXPECT_TRUE(config.was_given("model.pretrained") && !config.model.pretrained);
  EXPECT_FALSE(config.was_given("solver.opt_eps"));
}

}  // namespace
}  // namespace trainer::test
