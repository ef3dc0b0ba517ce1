#include <csignal>

#include "core/text.h"
#include "dataset/split/splitting.h"
#include "infer/calibration.h"
#include "support/comparison.h"
#include "support/download.h"
#include "support/labelled.h"
#include "support/paths.h"
#include "tools/init/plan.h"
#include "train/blending.h"
#include "train/feature_choice.h"
#include "train/frozen_trunk.h"
#include "trainer/models/registry.h"

// The default recipe: the keys of `finetune` that follow the probe, and their plan.

namespace trainer::test {
namespace {

const Words kTinyVit{"model.name=vit_tiny_patch16_224",
                     "model.model_kwargs=[depth=3,patch_size=8,embed_dim=48]"};

at::Tensor logits_in(const Outcome& predicted) {
  std::vector<at::Tensor> rows;
  for (const std::string_view line : split(trim(predicted.out), '\n'))
    rows.push_back(at::tensor(Json::parse(line)["logits"].get<std::vector<float>>()));
  return at::stack(rows);
}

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
  const Words recipe =
      kTinyVit + Words{"finetune.probe=first",    "finetune.last_blocks=1", "solver.lr=1e-3",
                       "solver.recovery_steps=1", "finetune.blend=true",    "finetune.patches=true",
                       "finetune.trunk_noise=0.5"};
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
    ASSERT_TRUE(ended(
        experiment.train(label_for(task, experiment / "data") +
                         Words{"--nproc=2", "finetune.probe=first", "finetune.last_blocks=1",
                               "finetune.blend=true", fmt::format("finetune.enough={}", enough)}),
        0, {epochs == 1 ? "Features of the test split" : "Test: "}));
    EXPECT_EQ(experiment.snapshot().state.position.epoch, epochs) << task;
  }
}

TEST(Blend, IsTheWeightedMeanOfTheTwoRunsThatItJoinsInEveryExport) {
  for (const auto& [task, model] :
       {std::pair{"classification", kTinyVit + Words{"finetune.patches=true"}},
        {"regression", Words{"BN.bn_eps=0.01"}}}) {
    SCOPED_TRACE(task);
    const TinyExperiment experiment;
    const Words keys = label_for(task, experiment / "data") + model +
                       Words{"finetune.last_blocks=1", "solver.lr=1e-4"};
    const Words last{"--checkpoint", experiment / "snapshot/last.pth.tar"};
    const auto logits_of = [&](const Words& weights) {
      return logits_in(run(
          Words{kExecutable, "predict", "--logits", experiment / "data/val", keys[0]} + weights));
    };
    const auto logits_after = [&](const Words& more) {
      EXPECT_TRUE(ended(experiment.train(keys + more), 0));
      return logits_of(last);
    };
    const at::Tensor probe = logits_after({"finetune.probe=only"});
    const at::Tensor tuned = logits_after({"finetune.probe=first"});
    const at::Tensor blended =
        logits_after({"finetune.probe=first", "finetune.blend=true", "--restart"});
    const auto share = experiment.snapshot().weights.back().second.item<double>();
    ASSERT_GT(share, 0);
    // A regression's outputs are far from 0, so it is the differences that must agree.
    EXPECT_TRUE(close(blended - tuned, share * (probe - tuned), 2e-3));

    const fs::path out = experiment / "out";
    ASSERT_TRUE(
        ended(experiment.call(Words{"export", "--out", out} + last, {keys[0]}), 0,
              {model.size() > 1 ? "finetune.blend=false keeps plain" : "timm does not have"}));
    EXPECT_TRUE(close(logits_of({"--checkpoint", out}) - tuned, blended - tuned, 5e-3));
    ASSERT_TRUE(ended(
        experiment.call(Words{"export", "--format", "onnx", "--out", out} + last, {keys[0]}), 0));
    EXPECT_LT(read_json(out / "export.json")["distance"], 1e-3);
  }
}

TEST(Blend, FewSamplesLeaveTheShareNearAHalfAndManyDecide) {
  BlendLosses rising;
  for (size_t i = 0; i < rising.size(); ++i) rising.at(i) = 1 + 0.02 * static_cast<double>(i);
  EXPECT_NEAR(likely_share(rising, 2), 0.47, 0.02);
  EXPECT_EQ(likely_share(rising, 1000), 0);
  std::ranges::reverse(rising);
  EXPECT_GT(likely_share(rising, 1000), 0.95);
}

TEST(Patches, AreTakenOnlyIfTheyHoldWhatTheClassTokenLacks) {
  const std::shared_ptr<const Task> task = make_task({"classification", {"a", "b"}});
  for (const int64_t telling : {1, 9}) {
    at::manual_seed(telling);
    const at::Tensor labels = at::arange(200) % 2;
    const at::Tensor features = at::randn({200, 12});
    features.select(1, telling).add_(labels * 3);
    features.slice(1, 4).mul_(0.01).add_(5);
    const auto rows_of = [](const at::Tensor& all) {
      return [all](std::span<const int64_t> rows) {
        return all.index_select(0, at::tensor(at::ArrayRef(rows.data(), rows.size())));
      };
    };
    Examples examples{rows_of(features), rows_of(labels), {}};
    for (int row = 0; row < 200; ++row) examples.folds.push_back(row / 40);
    const FeatureChoice choice(examples, 4, *task, 2, at::kCPU, [](std::string_view) {});
    EXPECT_EQ(choice.width(), telling < 4 ? 4 : 12);
    for (const at::Tensor& logits : {choice.on_all_rows().first(features),
                                     choice.held_out_heads()(features, evenly_spaced(200, 200))})
      EXPECT_GT(logits.argmax(1).eq(labels).sum().item<int>(), 170);
  }
}

TEST(Minutes, APlanLandsWithinAThirdAndNeverShrinksWithMoreTime) {
  const MachineSpeed speed{4e-12, 14e-12, false};
  for (const int64_t images : {100, 400, 3000}) {
    const DataProfile data{images, images / 5, 300, 1, 5, 0.002, 1, Exposure(DecodeOptions{})};
    double before = 0;
    for (const double seconds : {30, 60, 120, 300, 600}) {
      const double planned = seconds_for(
          plan_for(seconds * (images > 1000 ? 4 : 1), data, speed, 2, true), data, speed, 2);
      EXPECT_NEAR(planned / seconds / (images > 1000 ? 4 : 1), 1, 0.33)
          << images << " images, " << seconds;
      EXPECT_GT(planned, std::exchange(before, planned));
    }
    EXPECT_EQ(plan_for(600, data, speed, 2, false).blocks, 0);
    EXPECT_GT(plan_for(600, data, {1e-14, 4e-14, true}, 2, true).backbone.width, kSmallDino.width);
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

TEST_P(LastBlocksOnAGpu, RunTheDefaultRecipe) {
  const TinyExperiment experiment(3, 1);
  const Words recipe = kTinyVit + Words{"finetune.probe=first",     "finetune.last_blocks=1",
                                        "finetune.blend=true",      "finetune.patches=true",
                                        "finetune.trunk_noise=0.5", "data_loader.batch_size=4",
                                        "solver.epochs=1",          "device=cuda"};
  ASSERT_TRUE(ended(experiment.train(recipe), 0, {"The blend: ", kRunsAsAGraph}));
  const Words logits{"predict", "--logits", "--checkpoint", experiment / "snapshot/last.pth.tar",
                     experiment / "data/val"};
  EXPECT_TRUE(close(logits_in(experiment.call(logits, {"device=cuda"})),
                    logits_in(experiment.call(logits)), 2e-2));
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

  const Words init{"HF_HUB_OFFLINE=1",         kExecutable, "init",
                   wide.experiment() / "more", "--data",    wide.data()};
  EXPECT_TRUE(
      ended(run(init + Words{"--minutes", "2", "--recipe", "scratch"}), 2, {"--minutes chooses"}));
  ASSERT_TRUE(ended(run(init + Words{"--recipe", "scratch"}), 0));
  EXPECT_THAT(run({kExecutable, "check", "--folder", wide.experiment() / "more"}).out,
              HasSubstr("sees the whole picture"));
  EXPECT_EQ(load_config(wide.experiment() / "more").augmentation.crop_padding, 0);
}

}  // namespace
}  // namespace trainer::test
