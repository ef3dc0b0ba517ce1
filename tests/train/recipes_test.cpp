#include "media/decode.h"
#include "resolve/translate.h"
#include "support/experiment.h"
#include "support/paths.h"
#include "tools/init/demo.h"
#include "trainer/models/registry.h"

namespace trainer::test {
namespace {

TEST(Recipes, EachShippedOneTrains) {
  const TinyExperiment data(1, 1);
  ASSERT_TRUE(
      ended(data.train({"data_loader.batch_size=6", "model.name=resnet18", "solver.epochs=1"}), 0));
  const std::string weights = data / "snapshot/last.pth.tar";
  const bool has_video = *kFfmpeg != '\0';
  if (has_video) draw_demo_videos(data / "videos", 1, 1);
  const Words video{"data_loader.data_path=" + (data / "videos").string(),
                    "model.initial_checkpoint=", "model.name=vit_small_patch16_224",
                    "video.num_frames=4", "solver.warmup_epochs=0"};
  // Files stand in for what would be downloaded or trained first.
  const std::map<std::string, Words> stand_ins{
      {"kinetics400", video},
      {"something-something-v2", video},
      {"videomae-v2", video + Words{"model.name=videomae_micro_patch8_32"}},
      {"zen-nas", {"data_loader.batch_size=6"}},
      {"zen-nas-distill",
       {"data_loader.batch_size=6", "distill.teacher_checkpoint=" + weights,
        "distill.kd_model_name=", "distill.teacher_input_image_size=96",
        "augmentation.img_size=64"}},
      {"nes", {"model.name=resnet8"}},
      {"finetune", {"model.pretrained_path=" + weights}},
      {"efficientnet-b0-distill",
       {"distill.teacher_checkpoint=" + weights, "distill.kd_model_name="}}};
  for (const std::string& name : names_in(fs::path(kSourceRoot) / "configs")) {
    if (!has_video && stand_ins.contains(name) && stand_ins.at(name)[0] == video[0]) continue;
    const TempDir folder;
    fs::copy(fs::path(kSourceRoot) / "configs" / name / "config.yaml", folder.path());
    const Words small{"data_loader.data_path=" + (data / "data").string(),
                      "data_loader.batch_size=2",
                      "augmentation.img_size=32",
                      "solver.epochs=1",
                      "solver.cooldown_epochs=0",
                      "solver.grad_accum_steps=1",
                      "amp=false"};
    EXPECT_TRUE(ended(run(Words{kExecutable, "--folder", folder.path()} + small +
                          (stand_ins.contains(name) ? stand_ins.at(name) : Words{})),
                      0))
        << name;
  }
}

// The numbers are those of the originals' formulas, for one process with their default batch.
TEST(Recipes, ThoseOfOtherTrainersGiveTheirRatesAndModels) {
  const auto schedule_of = [](const char* name) {
    const Config config = load_config(fs::path(kSourceRoot) / "configs" / name);
    EXPECT_EQ(find_model(config.model.name).name, config.model.name);
    const SolverSpec solver = solver_spec(config, config.solver.lr);
    return solver.schedule_for(config.data_loader.batch_size,
                               /*updates_per_epoch=*/10);
  };
  const Schedule video = schedule_of("videomae-v2");
  EXPECT_EQ(video.total_epochs(), 30);
  EXPECT_EQ(video.lr_at(0), 0);
  EXPECT_DOUBLE_EQ(video.lr_at(5), 1e-3 / 4);
  EXPECT_DOUBLE_EQ(video.lr_at(17, 5), (1e-3 + 1e-6) / 8);
  const Schedule nes = schedule_of("nes");
  EXPECT_EQ(nes.total_epochs(), 200);
  EXPECT_DOUBLE_EQ(nes.lr_at(0), 1e-4);
  EXPECT_DOUBLE_EQ(nes.lr_at(60), 1e-4);
  const Schedule zen = schedule_of("zen-nas");
  EXPECT_EQ(zen.total_epochs(), 90);
  EXPECT_DOUBLE_EQ(zen.lr_at(0), 0.1 / 4);
  EXPECT_DOUBLE_EQ(zen.lr_at(45), 0.1 / 8);
}

TEST(Recipes, AdafactorResumesExactlyAndAdahessianIsRefused) {
  const Words recipe{"solver.opt=adafactor", "solver.lr=0.01", "solver.recovery_steps=8"};
  const TinyExperiment whole;
  const TinyExperiment resumed;
  EXPECT_TRUE(ended(whole.train({"solver.opt=adahessian"}), 2, {"adahessian needs second"}));
  ASSERT_TRUE(ended(whole.train(recipe), 0));
  ASSERT_TRUE(ended(
      resumed.train(recipe +
                    Words{"model.resume=" + (whole / "snapshot/recovery-1-2.pth.tar").string()}),
      0));
  const Snapshot last = whole.snapshot();
  EXPECT_TRUE(identical(last.weights, resumed.snapshot().weights));
  EXPECT_EQ(last.state.config["solver.opt_eps"], 1e-30);
  const std::map state(last.optimizer.begin(), last.optimizer.end());
  EXPECT_THAT(state.at("layer3.0.conv2.weight.exp_avg_sq_row").sizes(), ElementsAre(64, 3, 3));
  EXPECT_FALSE(state.contains("layer3.0.conv2.weight.exp_avg_sq"));
  EXPECT_FALSE(state.contains("layer3.0.conv2.weight.exp_avg"));
}

TEST(Recipes, ResumingIsExactWithEveryNewKindOfState) {
  const Words recipe{"solver.opt=lookahead_lamb",
                     "solver.lr=0.01",
                     "solver.sched=poly",
                     "solver.warmup_steps=4",
                     "solver.layer_decay=0.8",
                     "solver.weight_decay_end=0.1",
                     "solver.use_swa=true",
                     "solver.swa_start=0",
                     "augmentation.aa=augmix-m5",
                     "augmentation.aug_splits=3",
                     "augmentation.aug_repeats=2",
                     "augmentation.mixup=1",
                     "augmentation.mixup_partner=random",
                     "augmentation.reprob=0.5",
                     "augmentation.resplit=true",
                     "augmentation.tta=2",
                     "loss.jsd=true",
                     "loss.balanced_weights=true",
                     "BN.split_bn=true",
                     "data_loader.class_balanced=true",
                     "model.drop_block=0.1",
                     "solver.recovery_steps=8"};
  const TinyExperiment whole;
  const TinyExperiment resumed;
  ASSERT_TRUE(ended(whole.train(recipe), 0));
  ASSERT_TRUE(ended(
      resumed.train(recipe +
                    Words{"model.resume=" + (whole / "snapshot/recovery-1-2.pth.tar").string()}),
      0));
  for (const char* name : {"last", "model_swa"})
    EXPECT_TRUE(identical(whole.snapshot(name).weights, resumed.snapshot(name).weights)) << name;

  const Json logged = Json::parse(read_text(whole / "eval.json"));
  EXPECT_NEAR(Json::parse(whole.call({"eval"}, {"augmentation.tta=2"}).out)["loss"].get<double>(),
              logged["loss"].get<double>(), 1e-6);
  EXPECT_NE(Json::parse(whole.call({"eval"}).out)["loss"], logged["loss"]);
}

TEST(Recipes, TheResolvedConfigRepeatsTheRun) {
  const TinyExperiment first;
  const TinyExperiment second;
  write_text(first / "net.txt",
             "SuperConvK3BNRELU(3,8,2,1)SuperResK1K3K1(8,16,2,8,1)SuperConvK1BNRELU(16,32,1,1)\n");
  ASSERT_TRUE(ended(
      first.train({"model.name=zennet", "model.plainnet_struct_txt=" + (first / "net.txt").string(),
                   "model.weight_init=custom", "loss.balanced_weights=true",
                   "augmentation.input_size=[16,24]", "augmentation.crop_padding=2",
                   "augmentation.save_images=true"}),
      0));
  write_text(second / "config.yaml", read_text(first / "config.resolved.yaml"));
  ASSERT_TRUE(ended(second.train(), 0));
  EXPECT_TRUE(same_run(first, second));
  EXPECT_EQ(decode_image(read_text(first / "train-batch-0.jpg")).size(), (Size{8 * 24, 16}));
}

TEST(Recipes, CheckpointingChangesNoResult) {
  for (const char* name : {"resnet8", "deit_tiny_patch16_224"}) {
    const Words recipe =
        everything_on() + Words{fmt::format("model.name={}", name), "augmentation.img_size=32",
                                "solver.epochs=1", "--nproc=2"};
    const TinyExperiment plain;
    const TinyExperiment recomputed;
    ASSERT_TRUE(ended(plain.train(recipe), 0));
    ASSERT_TRUE(ended(recomputed.train(recipe + Words{"model.grad_checkpointing=true"}), 0));
    EXPECT_TRUE(same_run(plain, recomputed)) << name;
  }
}

TEST(Recipes, TheBaseRateScalesWithTheGlobalBatch) {
  for (const auto& [optimizer, lr] : {std::pair{"sgd", 0.025}, {"lamb", 0.05}}) {
    const TinyExperiment experiment;
    ASSERT_TRUE(ended(experiment.train({fmt::format("solver.opt={}", optimizer), "solver.lr=None",
                                        "solver.lr_base=0.1", "solver.lr_base_size=64",
                                        "solver.grad_accum_steps=2", "solver.epochs=1"}),
                      0));
    EXPECT_DOUBLE_EQ(experiment.summary().at(0).at("lr"), lr);
  }
}

TEST(Swa, AveragesTheEpochsAndMeasuresStatisticsAnew) {
  const TinyExperiment experiment;
  const Words recipe{"solver.use_swa=true", "solver.swa_start=1", "solver.swa_freq=2",
                     "solver.epochs=4", "augmentation.no_aug=true"};
  ASSERT_TRUE(ended(experiment.train(recipe), 0, {"SWA of 2 epochs"}));
  const StateDict second = experiment.snapshot("checkpoint-2").weights;
  const StateDict fourth = experiment.snapshot("checkpoint-4").weights;
  const StateDict averaged = experiment.snapshot("model_swa").weights;
  EXPECT_TRUE(close(averaged[0].second, (second[0].second + fourth[0].second) / 2, 1e-6));
  const Answer mean = ask_oracle("runs.stem_mean", {{"folder", experiment.folder()}});
  EXPECT_TRUE(close(std::map(averaged.begin(), averaged.end()).at("bn1.running_mean"),
                    mean.tensor(), 1e-2));

  const Outcome scored =
      experiment.call({"eval"}, {"--checkpoint", experiment / "snapshot/model_swa.pth.tar"});
  EXPECT_EQ(Json::parse(scored.out)["loss"],
            Json::parse(read_text(experiment / "swa.json"))["loss"]);
  EXPECT_TRUE(succeeded_without(experiment.train(recipe), "SWA of"));
}

}  // namespace
}  // namespace trainer::test
