#include <csignal>

#include "core/text.h"
#include "device/accelerator.h"
#include "media/decode.h"
#include "resolve/resolve.h"
#include "support/comparison.h"
#include "support/labelled.h"
#include "support/paths.h"

// The probe and embed, through the real executable.

namespace trainer::test {
namespace {

class Probes : public OnEachDevice {
 protected:
  static Words only(const Words& more = {}) {
    return Words{"device=" + GetParam(), "tf32=false", "deterministic=true",
                 "finetune.probe=only"} +
           more;
  }
  static Words first(const Words& more = {}) { return only(Words{"finetune.probe=first"} + more); }

  static std::string computing(const char* split, int fresh, int kept) {
    return fmt::format("Features of the {} split: {} to compute, {} kept", split, fresh, kept);
  }
};

TEST_P(Probes, LeaveAnOrdinaryRunForEachTask) {
  for (const std::string task : {"classification", "multilabel", "regression"}) {
    SCOPED_TRACE(task);
    const TinyExperiment experiment;
    const Words recipe = only(label_for(task, experiment / "data"));
    ASSERT_TRUE(
        ended(experiment.train(recipe), 0,
              {"solver.lr has no effect with finetune.probe 'only'", "its features are random",
               "Cross-validated on the 48", computing("test", 24, 0), "Test: "}));
    EXPECT_EQ(experiment.summary().size(), 1);
    EXPECT_TRUE(fs::exists(experiment / "report.html"));
    // These run the whole model from its snapshot.
    for (const auto& [split, file] : {std::pair{"val", "eval.json"}, {"test", "test.json"}}) {
      const Json scores = Json::parse(experiment.call({"eval", "--split", split}, recipe).out);
      EXPECT_TRUE(close(at::tensor(scores["loss"].get<double>()),
                        at::tensor(read_json(experiment / file)["loss"].get<double>()), 1e-3));
    }
  }
}

TEST_P(Probes, ComputeOnlyWhatIsNewChangedOrDamaged) {
  const TinyExperiment earlier;
  ASSERT_TRUE(ended(earlier.train(), 0));
  const Words recipe =
      only({"model.initial_checkpoint=" + (earlier / "snapshot/last.pth.tar").string()});
  const TinyExperiment grown;
  const fs::path data = grown / "data";
  for (const std::string split : {"train", "val"}) fs::rename(data / split / "ring", grown / split);
  ASSERT_TRUE(ended(grown.train(recipe), 0, {computing("training", 40, 0)}));
  EXPECT_TRUE(ended(grown.train(recipe), 0, {"already fitted"}));

  for (const std::string split : {"train", "val"}) fs::rename(grown / split, data / split / "ring");
  write_text(data / "train/moon/0.png", read_text(data / "train/moon/0.png"));
  const fs::path kept = grown / "features" / names_in(grown / "features").at(0);
  std::string bytes = read_text(kept);
  bytes[20] ^= 1;
  write_text(kept, bytes.substr(0, bytes.size() - 9));
  ASSERT_TRUE(
      ended(grown.train(recipe), 0,
            {"fitted again", computing("training", 10, 38), computing("validation", 3, 9)}));
  EXPECT_EQ(grown.snapshot("../earlier-1/snapshot/last").state.classes.size(), 5);

  const TinyExperiment whole;
  ASSERT_TRUE(ended(whole.train(recipe), 0));
  EXPECT_NEAR(grown.summary()[0]["eval_loss"], whole.summary()[0]["eval_loss"], 1e-3);
  EXPECT_TRUE(ended(whole.train(recipe + Words{"augmentation.crop_pct=0.5"}), 0,
                    {computing("training", 48, 0)}));
  EXPECT_TRUE(ended(whole.train(only()), 0, {computing("training", 48, 0)}));  // other weights
}

TEST_P(Probes, GoOnAfterASignalAndGiveTheSameBitsOnTwoRanks) {
  const TinyExperiment whole(40, 2);
  const TinyExperiment stopped(40, 2);
  const Words recipe = only({"data_loader.vbatch_size=1", "model.name=resnet20"});
  ASSERT_TRUE(ended(whole.train(recipe), 0));
  Process process(stopped.command(recipe));
  process.await("Features [1/240]");
  process.signal(SIGTERM);
  ASSERT_TRUE(ended(process.wait(), 128 + SIGTERM, {"features so far are kept"}));
  const bool has_two = GetParam() == "cpu" || accelerator::device_count() > 1;
  const Outcome outcome = stopped.train(recipe + (has_two ? Words{"--nproc=2"} : Words{}));
  ASSERT_TRUE(ended(outcome, 0));
  EXPECT_THAT(outcome.err, Not(HasSubstr(computing("training", 240, 0))));
  EXPECT_TRUE(same_run(whole, stopped));
}

TEST_P(Probes, FirstFineTunesFromTheHeadAndKeepsTheProbeUnlessThatIsBetter) {
  const TinyExperiment experiment;
  const Words recipe{"eval.eval_metric=loss", "model.model_ema=true", "model.model_ema_decay=0.5",
                     "solver.recovery_steps=1"};
  ASSERT_TRUE(ended(experiment.train(only(recipe)), 0));
  const StateDict probe = experiment.snapshot().weights;
  const Words ruinous = first(recipe + Words{"solver.lr=0.5"});
  ASSERT_TRUE(ended(experiment.train(ruinous), 0,
                    {computing("training", 0, 48), "did not beat the probe"}));
  EXPECT_TRUE(identical(experiment.snapshot("model_best").weights, probe));
  const StateDict tuned = experiment.snapshot().weights;
  for (size_t i = 0; i < probe.size(); ++i) {
    const auto& [name, before] = probe[i];
    const bool is_batch_norms = before.dim() <= 1 && name != "fc.bias";
    EXPECT_EQ(tuned.at(i).second.equal(before), is_batch_norms) << name;
  }
  std::vector<double> rates;
  for (const auto& row : experiment.summary()) rates.push_back(row.at("lr"));
  EXPECT_THAT(rates, ElementsAre(0, 0.5, 0.25));
  EXPECT_TRUE(ended(experiment.train(only(recipe)), 2, {"finetune.probe", "use a new folder"}));

  const TinyExperiment killed;
  Process process(killed.command(ruinous));
  process.await("Epoch 2/3 [2/");
  process.signal(SIGKILL);
  process.wait();
  ASSERT_TRUE(ended(killed.train(ruinous), 0));
  EXPECT_TRUE(same_run(experiment, killed));
}

TEST_P(Probes, EmbedWritesTimmsPreLogitsInOrderAndLeavesOutWhatIsUnreadable) {
  const TempDir root;
  Words files;
  for (int i = 0; i < 5; ++i) {
    files.push_back(root / fmt::format("photos/{} \"a,b\".png", i));
    fs::create_directories(root / "photos");
    save_image(files.back(), noise_image({32, 32}, i));
  }
  write_text(root / "photos/2.png", "no picture");
  for (const std::string name : {"mobilenetv3_small_050", "deit_tiny_distilled_patch16_224"}) {
    Json question{{"file", root / "weights.safetensors"}, {"name", name}, {"images", files}};
    if (name[0] == 'd') question["img_size"] = 32;
    const Answer timm = ask_oracle("weights.pre_logits", question);
    const Words command{kExecutable,
                        "embed",
                        "--checkpoint",
                        root / "weights.safetensors",
                        "--out",
                        root / name,
                        root / "photos",
                        "device=" + GetParam(),
                        "tf32=false",
                        "model.name=" + name,
                        "augmentation.img_size=32",
                        "augmentation.crop_pct=1",
                        "data_loader.vbatch_size=2"};
    const Words ranks{"WORLD_SIZE=2", "LOCAL_WORLD_SIZE=2",
                      fmt::format("MASTER_PORT={}", free_port())};
    const bool shares = name[0] == 'd' && (GetParam() == "cpu" || accelerator::device_count() > 1);
    std::optional<Process> second;
    if (shares) second.emplace(ranks + Words{"RANK=1", "LOCAL_RANK=1"} + command);
    EXPECT_TRUE(ended(run((shares ? ranks + Words{"RANK=0", "LOCAL_RANK=0"} : Words{}) + command),
                      2, {"1 of the files could not be read"}));
    const Answer written = ask_oracle("files.read_embeddings", {{"folder", root / name}});
    EXPECT_TRUE(close(written["values"].tensor(), timm.tensor(), 1e-4)) << name;
    EXPECT_EQ(written["paths"].text(), fmt::to_string(fmt::join(files, "\n")));
    EXPECT_THAT(names_in(root / name), ElementsAre("embeddings.npy", "paths.csv"));
  }
}

INSTANTIATE_ON_EACH_DEVICE(Probes);

TEST(ProbeKeys, FirstTakesRatesThatSuitTheBackboneUnlessTheyAreGiven) {
  const TinyExperiment experiment(2, 1);
  const auto solver = [&](const Words& overrides) {
    const Config config = parse_config("{finetune: {probe: first}, data_loader: {data_path: data}}",
                                       experiment.folder(), overrides);
    return resolve(config, {Request::Job::kTrain}).specs.solver;
  };
  const SolverSpec of_dino = solver({"model.name=vit_small_patch14_dinov2"});
  EXPECT_EQ(of_dino.optimizer.name, "adamw");
  EXPECT_EQ(of_dino.schedule.lr, 1e-5);
  EXPECT_EQ(of_dino.schedule.warmup_lr + of_dino.schedule.min_lr, 0);
  EXPECT_EQ(solver({"model.name=resnet18"}).schedule.lr, 1e-4);
  EXPECT_EQ(solver({"solver.lr=0.01"}).schedule.lr, 0.01);
}

}  // namespace
}  // namespace trainer::test
