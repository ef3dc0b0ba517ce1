#include <csignal>

#include "core/text.h"
#include "infer/calibration.h"
#include "support/comparison.h"
#include "support/download.h"
#include "support/labelled.h"
#include "support/paths.h"
#include "train/frozen_trunk.h"
#include "trainer/models/registry.h"

// finetune.last_blocks and finetune.enough.

namespace trainer::test {
namespace {

const Words kTinyVit{"model.name=vit_tiny_patch16_224",
                     "model.model_kwargs=[depth=3,patch_size=8,embed_dim=48]"};

StateDict gradients_of(Classifier& model, const at::Tensor& logits) {
  model.zero_grad();
  logits.square().mean().backward();
  StateDict gradients = model.trainable();
  for (auto& [name, tensor] : gradients) tensor = tensor.grad().clone();
  return gradients;
}

TEST(FrozenTrunk, GivesTheWholeModelsGradientsAndComputesEachInputOnce) {
  for (const auto& [name, first] :
       {std::pair<const char*, const char*>{"vit_tiny_patch16_224", "blocks.10.norm1.weight"},
        {"resnet18", "layer4.0.conv1.weight"},
        {"mobilenetv3_small_100", "blocks.4.2.conv_pw.weight"},
        {"convnext_atto", "stages.3.downsample.0.weight"}}) {
    SCOPED_TRACE(name);
    const auto model = find_model(name).build({.num_classes = 3, .input = {32, 32}});
    model->initialize(0);
    model->freeze_before_last_blocks(2);
    EXPECT_EQ(model->trainable()[0].first, first);
    const at::Tensor images = at::randn({4, 3, 32, 32});
    const auto trunk = FrozenTrunk::of(*model, {3, 32, 32}, FrozenTrunk::kMaxKeptBytes);
    ASSERT_NE(trunk, nullptr);
    const StateDict expected = gradients_of(*model, model->forward(images));
    const StateDict found = gradients_of(*model, trunk->forward(images));
    EXPECT_TRUE(each_tensor_near(found, expected, 1e-2));
    EXPECT_TRUE(identical(gradients_of(*model, trunk->forward(images)), found));
    trunk->forward(images.flip(0));
    EXPECT_EQ(trunk->computed(), 4);

    const auto full = FrozenTrunk::of(*model, {3, 32, 32}, /*kept_bytes=*/1);
    for (int pass = 0; pass < 2; ++pass)
      EXPECT_TRUE(identical(gradients_of(*model, full->forward(images)), found));
    EXPECT_EQ(full->computed(), 8);
  }
}

TEST(LastBlocks, OnlyTheyLearnAndAKilledRunEndsWithTheSameBits) {
  const Words recipe = kTinyVit + Words{"finetune.probe=first", "finetune.last_blocks=1",
                                        "solver.lr=1e-3", "solver.recovery_steps=1"};
  const TinyExperiment whole;
  ASSERT_TRUE(
      ended(whole.train(recipe + Words{"finetune.enough=1"}), 0, {"no fine-tuning follows"}));
  EXPECT_EQ(whole.summary().size(), 1);
  const StateDict probe = whole.snapshot().weights;
  ASSERT_TRUE(ended(whole.train(recipe + Words{"finetune.enough=99"}), 0, {"Epoch 3/3 done"}));
  const StateDict tuned = whole.snapshot().weights;
  for (size_t i = 0; i < probe.size(); ++i) {
    const auto& [name, before] = probe[i];
    EXPECT_NE(tuned.at(i).second.equal(before), matches_any(name, {"blocks.2", "norm", "head"}))
        << name;
  }

  const TinyExperiment killed;
  Process process(killed.command(recipe));
  process.await("Epoch 2/3 [3/");
  process.signal(SIGKILL);
  process.wait();
  ASSERT_TRUE(ended(killed.train(recipe), 0));
  EXPECT_TRUE(identical(killed.snapshot().weights, tuned));
}

TEST(LastBlocks, UnknownJudgesByTheFrozenBlocksAlone) {
  for (const Words& model : {kTinyVit, Words{}}) {
    const TinyExperiment experiment(2, 1);
    const Words recipe = model + Words{"finetune.last_blocks=1", "solver.epochs=1", "--restart"};
    std::vector<at::Tensor> centres;
    for (const char* rate : {"solver.lr=0.01", "solver.lr=0.1"}) {
      ASSERT_TRUE(ended(experiment.train(recipe + Words{rate}), 0));
      centres.push_back(Calibration::from(experiment.snapshot("model_best").calibration).centres);
    }
    EXPECT_TRUE(centres[0].equal(centres[1]));
    const Outcome known = experiment.call({"predict"}, {experiment / "data/train"});
    EXPECT_THAT(known.out,
                AllOf(HasSubstr("\"unknown\":false"), Not(HasSubstr("\"unknown\":true"))));
  }
}

TEST(LastBlocks, TwoRanksAgreeOnWhetherTheProbeOfEachTaskIsEnough) {
  for (const auto& [task, enough, epochs] :
       {std::tuple{"multilabel", 1, 1}, {"regression", 100, 3}}) {
    const TinyExperiment experiment;
    ASSERT_TRUE(
        ended(experiment.train(label_for(task, experiment / "data") +
                               Words{"--nproc=2", "finetune.probe=first", "finetune.last_blocks=1",
                                     fmt::format("finetune.enough={}", enough)}),
              0));
    EXPECT_EQ(experiment.snapshot().state.position.epoch, epochs) << task;
  }
}

using LastBlocksOnAGpu = OnEachDevice;
INSTANTIATE_ON_A_GPU(LastBlocksOnAGpu);

TEST_P(LastBlocksOnAGpu, LearnAsOnTheCpu) {
  JobPair job;
  EXPECT_TRUE(job.train_alike(
      kTinyVit + Words{"finetune.last_blocks=2", "augmentation.no_aug=true"}, 1e-2));
  EXPECT_THAT(job.log, HasSubstr(kRunsAsAGraph));
}

TEST(LastBlocks, InitKeepsTheWholePictureInItsOwnShape) {
  const Download wide;
  for (int i = 0; i < 8; ++i)
    wide.put(fmt::format("{}/{}.png", i % 2, i), noise_image({400, 100}, i));
  ASSERT_TRUE(ended(
      run({"HF_HUB_OFFLINE=1", kExecutable, "init", wide.experiment(), "--data", wide.data()}), 0));
  const Config config = load_config(wide.experiment());
  EXPECT_EQ(config.augmentation.input_size, (Config::Numbers{112, 448}));
  EXPECT_EQ(std::pair(config.augmentation.crop_mode, config.augmentation.crop_pct),
            std::pair(CropMode::kSquash, 1.0));
  EXPECT_EQ(std::pair(config.finetune.last_blocks, config.finetune.enough), std::pair(4, 94.0));
}

}  // namespace
}  // namespace trainer::test
