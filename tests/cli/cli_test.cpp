#include "config/config.h"
#include "core/system.h"
#include "core/text.h"
#include "device/device.h"
#include "support/experiment.h"
#include "support/paths.h"

namespace trainer::test {
namespace {

std::vector<Json> json_lines(const std::string& text) {
  std::vector<Json> lines;
  for (const std::string_view line : split(trim(text), '\n')) lines.push_back(Json::parse(line));
  return lines;
}

using Demo = OnEachDevice;

TEST_P(Demo, IsLearned) {
  const TempDir root;
  const Words init{kExecutable, "init", root / "demo", "--demo"};
  ASSERT_TRUE(ended(run(init), 0));
  EXPECT_TRUE(ended(run(init), 2, {"never overwrites"}));
  ASSERT_TRUE(ended(run({kExecutable, "--folder", root / "demo", "device=" + GetParam(),
                         "solver.epochs=7", "augmentation.img_size=24"}),
                    0, {"Best: top-1", "model_best.pth.tar"}));
  EXPECT_GT(Json::parse(read_text(root / "demo/eval.json"))["top1"], 80);
}

INSTANTIATE_ON_EACH_DEVICE(Demo);

TEST(Train, WritesTheDocumentedFiles) {
  const TinyExperiment experiment;
  const Outcome outcome = experiment.train(
      {"--local_rank=0", "device=auto", "deterministic=true", "data_loader.pin_mem=true"});
  ASSERT_TRUE(
      ended(outcome, 0, {"Device: ", "77782", "7.03M MACs at 24x24", "img/s, data wait", "ETA"}));
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, Not(HasSubstr("\r")));
  EXPECT_THAT(read_text(experiment / "log.txt"),
              AllOf(HasSubstr("pin_mem has no effect"), HasSubstr("Epoch 2/2 done")));
  EXPECT_THAT(read_text(experiment / "summary.csv"),
              testing::StartsWith("epoch,train_loss,eval_loss,eval_top1,eval_top5,lr,"));
  EXPECT_EQ(json_lines(read_text(experiment / "metrics.jsonl")).at(1)["train_images"], 48);

  const Config resolved =
      parse_config(read_text(experiment / "config.resolved.yaml"), experiment.folder());
  EXPECT_EQ(resolved.model.num_classes, 6);
  EXPECT_EQ(resolved.augmentation.crop_pct, 1);
  EXPECT_GT(resolved.data_loader.workers, 0);

  const Json best = Json::parse(read_text(experiment / "eval.json"));
  double recall = 0;
  for (const Json& row : best["per_class"]) recall += row["recall"].get<double>() / 6;
  EXPECT_NEAR(recall, best["top1"].get<double>(), 1e-9);
  EXPECT_EQ(best["per_class"][2]["label"], "moon");
  const Json scores =
      Json::parse(experiment.call({"eval"}, {"device=auto", "deterministic=true"}).out);
  for (const char* key : {"top1", "top5", "loss", "samples"})
    EXPECT_NEAR(scores[key].get<double>(), best[key].get<double>(), 1e-6) << key;
}

TEST(Train, DrawsABarOnATerminal) {
  const TinyExperiment experiment;
  const Outcome outcome =
      run(Words{"TERM=xterm", python(), "-c", "import pty, sys; pty.spawn(sys.argv[1:])"} +
          experiment.command());
  EXPECT_THAT(outcome.out, AllOf(testing::ContainsRegex("Epoch 1/2 \\[=* *\\] 1/6 .*img/s.*ETA"),
                                 HasSubstr("\r\033[K"), Not(HasSubstr("] lr "))));
  EXPECT_THAT(read_text(experiment / "log.txt"), HasSubstr("] lr "));
}

TEST(Train, RefusesBadInputWithExitCode2BeforeAnyWork) {
  const TinyExperiment experiment;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"solver.lrr=1", "nearest valid name is 'solver.lr'"},
      {"model.name=resnet81", "nearest is 'resnet8'"},
      {"solver.opt=adamv", "nearest is 'adam'"},
      {"augmentation.aa=v9", "augmentation.aa: found 'v9'"},
      {"model.pretrained=true", "resnet8 has no weights on the hub"},
      {"model.pretrained_path=/absent.pth", "/absent.pth does not exist"},
      {"model.use_se=true", "resnet8 has no such option"},
      {"model.gp=token", "has no pool 'token'"},
      {"model.plainnet_struct=SuperConvK3BNRELU(3,8,2,1)", "resnet8 has no such option"},
      {"solver.opt_betas=[0.9,0.99]", "sgd takes 0 betas"},
      {"loss.class_weights=[1,2]", "found 2 weights, but the model has 6 classes"},
      {"finetune.freeze=[layer9]", "'layer9' matches no parameter"},
      {"device=gpu", "expected auto, cpu, cuda"},
      {"data_loader.data_path=", "data_loader.data_path: required"},
      {"data_loader.data_path=/absent", "there is no folder /absent"},
      {"data_loader.data_path=" + experiment.folder().string(), "has no train/"},
      {"model.num_classes=4", "4 outputs, but the data has 6 classes"},
      {"data_loader.batch_size=49", "only 48 training images"},
      {"model.initial_checkpoint=" + (experiment / "config.yaml").string(),
       "model.initial_checkpoint: cannot load"},
      {"--nproc=0", "--nproc"},
      {"--frobnicate", "--frobnicate"}};
  for (const auto& [argument, message] : cases)
    EXPECT_TRUE(ended(experiment.train({argument}), 2, {message}));
  EXPECT_THAT(names_in(experiment.folder()), ElementsAre(".lock", "config.yaml", "data"));
  EXPECT_TRUE(
      ended(run({kExecutable, "--folder", "/absent"}), 2, {"there is no /absent/config.yaml"}));
  EXPECT_TRUE(ended(run({kExecutable}), 2, {"--folder"}));
  EXPECT_TRUE(ended(run(Words{"CUDA_VISIBLE_DEVICES="} + experiment.command({"device=cuda"})), 2,
                    {"device: found 'cuda'", "use cpu or auto"}));
}

TEST(Train, CopesWithTwoClassesABadFileAnOddNameAndSpareOutputs) {
  const TinyExperiment experiment(12, 12);
  for (const char* split : {"data/train", "data/val"}) {
    for (const char* name : {"cross", "disc", "moon", "ring"})
      fs::remove_all(experiment / split / name);
    fs::rename(experiment / split / "square", experiment / split / "caf\xe9, \"x\"");
    write_text(experiment / split / "triangle/bad.jpg", "");
  }
  const Outcome outcome =
      experiment.train({"data_loader.batch_size=5", "augmentation.mixup=1", "model.num_classes=3"});
  ASSERT_TRUE(ended(outcome, 0,
                    {"replacing", "leaving out", "bad.jpg: the file is empty", "only 2 classes"}));
  EXPECT_EQ(outcome.err.find("replacing"), outcome.err.rfind("replacing"));
  const Json best = Json::parse(read_text(experiment / "eval.json"));
  EXPECT_EQ(best["samples"], 24);
  EXPECT_EQ(best["unreadable"], 1);
  EXPECT_EQ(best["top5"], 100);
  EXPECT_EQ(best["per_class"][0]["label"], "caf\\xe9, \"x\"");
}

TEST(Train, AClassMapDecidesTheOrderOfClasses) {
  const TinyExperiment experiment;
  write_text(experiment / "classes.txt", "triangle\nsquare\nring\nmoon\ndisc\ncross\nunseen\n");
  ASSERT_TRUE(
      ended(experiment.train({"data_loader.class_map=" + (experiment / "classes.txt").string()}), 0,
            {"7 classes"}));
  EXPECT_EQ(experiment.snapshot().state.classes.at(0), "triangle");
}

TEST(Predict, NeedsNoDataSetAndReportsUnreadableFiles) {
  const TinyExperiment experiment;
  EXPECT_TRUE(ended(experiment.call({"predict"}, {"a.png"}), 2, {"no weights"}));
  ASSERT_TRUE(ended(experiment.train({"model.name=resnet14"}), 0));
  fs::rename(experiment / "data/val/moon/8.png", experiment / "a=b.png");
  fs::remove_all(experiment / "data");
  const Outcome outcome = experiment.call(
      {"predict"}, {"--topk=2", "threads=1", experiment / "absent.png", experiment / "a=b.png"});
  ASSERT_TRUE(ended(outcome, 2, {"absent.png", "1 of the files"}));
  const Json line = Json::parse(outcome.out);
  EXPECT_EQ(line["path"], (experiment / "a=b.png").string());
  ASSERT_EQ(line["top"].size(), 2);
  EXPECT_GE(line["top"][0]["prob"], line["top"][1]["prob"]);
  EXPECT_EQ(line["top"][0]["label"],
            experiment.snapshot().state.classes.at(line["top"][0]["index"]));
  EXPECT_FALSE(line.contains("logits"));
}

TEST(Models, ListsThoseThatMatch) {
  const Outcome outcome = run({kExecutable, "models", "resnet5?"});
  EXPECT_THAT(outcome.out, AllOf(testing::ContainsRegex("resnet50 +224 +25557032 +4.09G"),
                                 Not(HasSubstr("resnet50d"))));
  EXPECT_TRUE(ended(run({kExecutable, "models", "alexnet"}), 2, {"no model matches"}));
}

TEST(Bench, RunsOneStageOnTheAskedNumberOfImagesAndWritesNothing) {
  const TinyExperiment experiment;
  for (const auto& [stage, images] : {std::pair{"loader", 101}, {"step", 56}}) {
    const Stopwatch clock;
    const Outcome outcome = experiment.call({"bench", stage}, {fmt::format("--images={}", images)});
    ASSERT_TRUE(ended(outcome, 0));
    const Json timing = Json::parse(outcome.out);
    EXPECT_EQ(timing["images"], images);
    EXPECT_THAT(timing["seconds"].get<double>(),
                AllOf(testing::Gt(0), testing::Lt(clock.seconds())));
    EXPECT_DOUBLE_EQ(timing["images_per_s"].get<double>() * timing["seconds"].get<double>(),
                     images);
  }
  EXPECT_THAT(names_in(experiment.folder()), ElementsAre("config.yaml", "data"));
}

}  // namespace
}  // namespace trainer::test
