#include "config/config.h"
#include "core/text.h"
#include "media/decode.h"
#include "support/experiment.h"
#include "support/paths.h"
#include "tools/init/demo.h"

namespace trainer::test {
namespace {

Json read_csv(const fs::path& file) {
  return Json::parse(ask_oracle("files.read_csv", {{"file", file}}).text());
}

TEST(Init, SplitsAFolderOfClassesAndNeverOverwrites) {
  const TempDir root;
  draw_demo_data(root / "it's \"odd\"", 20, 0);
  const fs::path photos = root / "it's \"odd\"/train";
  fs::rename(photos / "ring", photos / "train");  // the vehicle
  const Words init{"HF_HUB_OFFLINE=1", kExecutable, "init", root / "exp", "--data", photos};
  ASSERT_TRUE(ended(run(init), 0, {"102 training and 18 validation images of 6 classes"}));
  const std::string written = read_text(root / "exp/config.yaml");
  const Config config = load_config(root / "exp");
  EXPECT_TRUE(config.model.pretrained);
  EXPECT_EQ(config.amp, at::hasCUDA() || processor_has("avx512_bf16"));
  EXPECT_EQ(config.data_loader.data_path, photos);
  EXPECT_TRUE(ended(run(init + Words{"--recipe=scratch"}), 2, {"never overwrites"}));
  EXPECT_EQ(read_text(root / "exp/config.yaml"), written);

  ASSERT_TRUE(
      ended(run({kExecutable, "init", root / "new", "--data", photos, "--recipe=scratch"}), 0));
  const Outcome trained = run({kExecutable, "--folder", root / "new", "solver.epochs=1"});
  ASSERT_TRUE(ended(trained, 0));
  EXPECT_THAT(trained.err, Not(HasSubstr("warning")));
  const Json scores =
      Json::parse(run({kExecutable, "eval", "--folder", root / "new", "seed=9"}).out);
  EXPECT_NEAR(scores["loss"].get<double>(),
              Json::parse(read_text(root / "new/eval.json"))["loss"].get<double>(), 1e-6);

  EXPECT_TRUE(ended(run({kExecutable, "init", root / "bad", "--data", photos / "moon"}), 2,
                    {"in no class folder"}));
  EXPECT_FALSE(fs::exists(root / "bad"));
}

TEST(Init, PointsOutClassesThatLookAlike) {
  const TempDir root;
  draw_demo_data(root.path(), 4, 0);
  fs::rename(root / "train/disc", root / "train/Moon.");
  EXPECT_TRUE(
      ended(run({"HF_HUB_OFFLINE=1", kExecutable, "init", root / "exp", "--data", root / "train"}),
            0, {"'moon' and 'Moon.' look alike"}));
}

TEST(Init, ConvertsATimmRunAndListsWhatItCannot) {
  const TempDir root;
  write_text(root / "args.yaml", R"(aa: rand-m15-mstd0.5
amp: true
batch_size: 64
data_dir: /data
device: cuda
drop_connect: 0.1
gaussian_blur_prob: 0.2
gp: fast
jsd_loss: false
lr: null
mean: !!python/tuple [0.5, 0.5, 0.5]
model: resnet18
model_kwargs: {}
naflex_max_seq_len: 576
opt_kwargs: {eps: 1}
validation_batch_size: null
)");
  const Outcome outcome = run({kExecutable, "init", root / "exp", "--from", root / "args.yaml"});
  ASSERT_TRUE(ended(outcome, 0, {"gaussian_blur_prob: 0.2", "gp: fast", "opt_kwargs"}));
  EXPECT_THAT(outcome.err, Not(testing::AnyOf(HasSubstr("naflex"), HasSubstr("model_kwargs"))));
  const Config config = load_config(root / "exp");
  EXPECT_EQ(config.data_loader.data_path, "/data");
  EXPECT_EQ(config.data_loader.vbatch_size, 64);
  EXPECT_EQ(config.model.drop_path, 0.1);
  EXPECT_EQ(config.solver.lr_base, 0.1);
  EXPECT_EQ(config.solver.sched, ScheduleKind::kCosine);
  EXPECT_EQ(config.augmentation.aa_flavor, AaFlavor::kTimm);
  EXPECT_THAT(config.augmentation.mean, ElementsAre(0.5, 0.5, 0.5));
}

TEST(Init, ConvertsTimmsWsd) {
  const TinyExperiment data(2, 1);
  const auto convert = [&](const std::string& flags) {
    fs::remove_all(data / "exp");
    write_text(
        data / "args.yaml",
        "model: resnet8\nimg_size: 16\nbatch_size: 12\nlr: 0.5\nmin_lr: 0.05\nwarmup_lr: 0.05\n"
        "epochs: 15\nwarmup_epochs: 2\nlr_cycle_limit: 2\n" +
            flags);
    return run({kExecutable, "init", data / "exp", "--from", data / "args.yaml"});
  };
  // A fifth of the 13 epochs after the warm-up is rounded to 3.
  ASSERT_TRUE(succeeded_without(convert("sched: wsd\ndecay_epochs: null\n"), "not carried"));
  fs::copy_file(data / "exp/config.yaml", data / "config.yaml",
                fs::copy_options::overwrite_existing);
  ASSERT_TRUE(succeeded_without(data.train({"data_loader.data_path=" + (data / "data").string()}),
                                "solver."));
  std::vector<double> rates;
  for (const auto& epoch : data.summary()) rates.push_back(epoch.at("lr"));
  const Answer theirs = ask_oracle("hugging_face.wsd", {{"lr", 0.5},
                                                        {"floor", 0.1},
                                                        {"warmup", 2},
                                                        {"decay", 3},
                                                        {"updates", 15},
                                                        {"shape", "1-sqrt"}});
  EXPECT_TRUE(close(at::tensor(rates), theirs.tensor(), 1e-6));

  for (const auto& [flags, epochs] : {std::pair{"decay_epochs: 5", 5.0},
                                      {"decay_epochs: 0.4\nwarmup_prefix: true", 6.0},
                                      {"decay_epochs: 0.5\nsched_on_updates: true", 6.5}}) {
    ASSERT_TRUE(ended(convert(fmt::format("sched: wsd\nlr_decay_fn: cosine\n{}\n", flags)), 0));
    const Config::Solver solver = load_config(data / "exp").solver;
    EXPECT_DOUBLE_EQ(15 * solver.wsd_decay, epochs);
    EXPECT_EQ(solver.lr_decay_fn, DecayShape::kCosine);
  }
  EXPECT_TRUE(
      ended(convert("sched: wsd\nlr_decay_fn: exp\n"), 0, {"not carried over: lr_decay_fn"}));
  EXPECT_TRUE(ended(convert("sched: wsd\ndecay_epochs: 14\n"), 2, {"but 13 follow the warm-up"}));
  ASSERT_TRUE(ended(convert("sched: step\ndecay_epochs: null\n"), 0));
  EXPECT_EQ(load_config(data / "exp").solver.decay_epochs, 90);
}

TEST(Check, FindsEachKindOfFaultAndExits2IfTrainingWouldFail) {
  const TinyExperiment experiment;
  const fs::path data = experiment / "data";
  write_text(data / "train/moon/=empty.jpg", "");
  fs::copy(data / "train/moon/0.png", data / "train/moon/copy.png");
  save_image(data / "train/ring/resaved.bmp", decode_image(read_text(data / "train/disc/1.png")));
  fs::copy(data / "train/cross/2.png", data / "val/cross/leak.png");
  const Outcome outcome = experiment.call({"check"});
  ASSERT_TRUE(ended(outcome, 0));
  for (const char* line : {"      10       2  moon", "Short sides: 40 to 40", "Unreadable files: 1",
                           "Sets of duplicates: 3", "conflicting labels: 1",
                           "both train and val: 1", "for an epoch", "GiB", "Ready to train"})
    EXPECT_THAT(outcome.out, HasSubstr(line));
  const Json rows = read_csv(experiment / "check.csv");
  ASSERT_EQ(rows.size(), 11);
  EXPECT_EQ(rows[0]["reason"], "the file is empty");
  EXPECT_EQ(rows[10]["path"], (data / "val/cross/leak.png").string());
  EXPECT_EQ(decode_image(read_text(experiment / "check-batch.jpg")).size(), (Size{8 * 24, 24}));
  EXPECT_FALSE(fs::exists(experiment / "snapshot"));

  EXPECT_TRUE(
      ended(experiment.call({"check"}, {"data_loader.max_unreadable=0"}), 2, {"max_unreadable"}));
  EXPECT_TRUE(ended(experiment.call({"check"}, {"data_loader.batch_size=99"}), 2, {"batch_size"}));
  EXPECT_TRUE(ended(experiment.call({"check"}, {"model.initial_checkpoint=" +
                                                (data / "val/cross/leak.png").string()}),
                    2, {"cannot load"}));
}

TEST(Predictions, KeepNamesAsTextAndNeedOnlyASnapshot) {
  const TinyExperiment experiment;
  const std::string name = "=1+1, \"x\"";
  for (const char* split : {"data/train", "data/val"})
    fs::rename(experiment / split / "moon", experiment / split / name);
  ASSERT_TRUE(ended(experiment.train(), 0));
  const Outcome scored = experiment.call({"eval"}, {"--predictions", experiment / "val.csv"});
  const Json rows = read_csv(experiment / "val.csv");
  ASSERT_EQ(rows.size(), 12);
  EXPECT_EQ(rows[0]["label_name"], "'" + name);
  const auto right = std::ranges::count_if(
      rows, [](const Json& row) { return row["label_name"] == row["prediction_name"]; });
  EXPECT_NEAR(100.0 * static_cast<double>(right) / 12,
              Json::parse(scored.out)["top1"].get<double>(), 1e-9);

  const TempDir elsewhere;
  fs::copy(experiment / "snapshot/model_best.pth.tar", elsewhere / "weights");
  write_text(elsewhere / "out.csv",
             run({kExecutable, "predict", "--checkpoint", elsewhere / "weights", "--csv",
                  "--topk=2", experiment / "data/val"})
                 .out);
  const Json predicted = read_csv(elsewhere / "out.csv");
  ASSERT_EQ(predicted.size(), 24);
  for (size_t i = 0; i < 12; ++i) EXPECT_EQ(predicted[2 * i]["label"], rows[i]["prediction_name"]);
}

TEST(Export, TimmOpensItAndGivesTheSameLogits) {
  const TinyExperiment experiment(2, 1);
  // Grey and of the input's size, so that both sides see the very same pixels.
  const fs::path image = experiment / "a.png";
  save_image(image, image_of(tensor_of(noise_image({32, 32}, 0)).slice(2, 0, 1).repeat({1, 1, 3})));
  Words folders;
  std::vector<at::Tensor> ours;
  for (const Words& model :
       {Words{"model.name=resnet18", "model.gp=catavgmax", "BN.bn_eps=0.1",
              "augmentation.mean=0.3"},
        Words{"model.name=deit_tiny_distilled_patch16_224", "model.in_chans=1"}}) {
    fs::remove_all(experiment / "snapshot");
    ASSERT_TRUE(ended(experiment.train(model + Words{"augmentation.img_size=32",
                                                     "augmentation.crop_pct=1", "solver.epochs=1"}),
                      0));
    folders.push_back(experiment / model[0].substr(11));
    ASSERT_TRUE(
        ended(experiment.call({"export"}, {"--out", folders.back()}), 0, {"timm.create_model"}));
    const Json line = Json::parse(experiment.call({"predict"}, {"--logits", image}).out);
    ours.push_back(at::tensor(line["logits"].get<std::vector<float>>()));
    const Outcome again =
        run({kExecutable, "predict", "--checkpoint", folders.back(), "--logits", image});
    ASSERT_TRUE(ended(again, 0));
    EXPECT_TRUE(close(at::tensor(Json::parse(again.out)["logits"].get<std::vector<float>>()),
                      ours.back(), 1e-4));
    EXPECT_EQ(Json::parse(again.out)["top"][0]["label"], line["top"][0]["label"]);
  }
  const std::vector<Answer> answers =
      ask_oracle("files.open_exports", {{"folders", folders}, {"image", image}}).items();
  for (size_t i = 0; i < ours.size(); ++i) {
    EXPECT_TRUE(close(ours[i], answers[i]["logits"].tensor(), 1e-4)) << folders[i];
    EXPECT_EQ(answers[i]["labels"].text(), "cross disc moon ring square triangle");
  }
  write_text(experiment / "theirs/config.json", "{}");
  EXPECT_TRUE(
      ended(experiment.call({"export"}, {"--out", experiment / "theirs"}), 2, {"did not export"}));
}

TEST(Keys, TheSchemaAcceptsAndRefusesAsTheProgramDoes) {
  if (run({python(), "-c", "import jsonschema"}).code != 0) GTEST_SKIP() << "no jsonschema";
  const TempDir root;
  write_text(root / "schema.json", run({kExecutable, "keys", "--schema"}).out);
  const Words configs{
      R"({"seed": 1, "channels_last": true, "solver": {"sched": "cosine", "lr_noise": [0.1]}})",
      R"({"solver": {"lrr": 1}})",
      R"({"solver": {"sched": "x"}})",
      R"({"model": {"drop": 1}})",
      R"({"augmentation": {"mean": [2]}})",
      R"({"solver": {"epochs": 1.5}})"};
  const std::vector<Answer> errors =
      ask_oracle("files.schema_errors", {{"schema", root / "schema.json"}, {"configs", configs}})
          .items();
  for (size_t i = 0; i < configs.size(); ++i) {
    EXPECT_EQ(errors[i].number() == 0, i == 0) << configs[i];
    EXPECT_EQ(refusal([&] { parse_config(configs[i], "."); }) == "no error", i == 0) << configs[i];
  }
}

TEST(Version, NamesTheLibraries) {
  EXPECT_THAT(run({kExecutable, "--version"}).out,
              testing::ContainsRegex("LibTorch 2\\..*CUDA.*cuDNN.*NCCL"));
}

}  // namespace
}  // namespace trainer::test
