#include "models/adapt.h"
#include "support/experiment.h"
#include "trainer/models/registry.h"

namespace trainer::test {
namespace {

at::Tensor tensor_named(const StateDict& state, const std::string& name) {
  return std::map(state.begin(), state.end()).at(name);
}

at::Tensor predicted(const TinyExperiment& experiment, const Words& arguments = {}) {
  const Outcome outcome = experiment.call({"predict", "--logits"},
                                          arguments + Words{experiment / "data/train/ring/0.png"});
  EXPECT_TRUE(ended(outcome, 0));
  return at::tensor(Json::parse(outcome.out)["logits"].get<std::vector<float>>());
}

TEST(Finetune, ChannelsAndPositionsAreAdaptedAsTimmDoes) {
  const TempDir folder;
  const auto expect_as_timm = [&](const char* name, const ModelOptions& options,
                                  const Json& timms) {
    const Answer expected = ask_oracle(
        "weights.adapted", {{"file", folder / "a.pth"}, {"name", name}, {"options", timms}});
    const auto model = find_model(name).build(options);
    const Adapted adapted = adapt_weights(load_snapshot(folder / "a.pth").weights, *model, {});
    copy_state(adapted.weights, model->state_dict(), name);
    EXPECT_TRUE(close(model->state_dict(), expected.tensors(), 1e-5)) << name;
    EXPECT_FALSE(adapted.changes.empty());
  };
  expect_as_timm("resnet18", {.channels = 1}, {{"in_chans", 1}});
  expect_as_timm("deit_tiny_distilled_patch16_224", {.input = {96, 64}}, {{"img_size", {64, 96}}});
  expect_as_timm("swin_tiny_patch4_window7_224", {.input = {160, 128}}, {{"img_size", {128, 160}}});
}

TEST(Finetune, ASnapshotHandsDownThePreprocessingThatIsLeftOpen) {
  const TinyExperiment source(2, 1);
  ASSERT_TRUE(
      ended(source.train({"solver.epochs=1", "augmentation.mean=[0.2]", "augmentation.std=[0.7]",
                          "augmentation.crop_pct=0.6", "augmentation.crop_mode=squash",
                          "augmentation.interpolation=bilinear", "model.in_chans=1",
                          "data_loader.background=[9]"}),
            0));
  const RunState original = source.snapshot().state;
  ASSERT_TRUE(ended(source.call({"export", "--out", source / "model"}), 0));
  const std::string snapshot = source / "snapshot/last.pth.tar";
  const Words from_snapshot{"model.initial_checkpoint=" + snapshot};
  const Words open{"solver.epochs=1", "augmentation.img_size=0"};
  for (const Words& start : {from_snapshot,
                             {"model.pretrained_path=" + snapshot},
                             {"model.pretrained_path=" + (source / "model").string()}}) {
    const TinyExperiment next(2, 1);
    ASSERT_TRUE(ended(next.train(open + start), 0));
    const RunState state = next.snapshot().state;
    EXPECT_EQ(state.preprocessing, original.preprocessing) << start[0];
    EXPECT_EQ(state.model["data_loader.background"], original.model["data_loader.background"]);
  }

  const TinyExperiment own(2, 1);
  ASSERT_TRUE(ended(own.train(from_snapshot + Words{"solver.epochs=1", "augmentation.img_size=16",
                                                    "augmentation.crop_pct=0.9"}),
                    0));
  const RunState begun = own.snapshot().state;
  Json expected = original.preprocessing;
  expected.update({{"input_size", {1, 16, 16}}, {"crop_pct", 0.9}});
  EXPECT_EQ(begun.preprocessing, expected);
  const TinyExperiment probe(3, 1);
  const Words fit = from_snapshot + Words{"finetune.probe=only"};
  ASSERT_TRUE(ended(probe.train(fit), 0));
  // When that file is replaced, a probe follows it. A run goes on as it began, even without it.
  ASSERT_TRUE(ended(source.train({"--restart", "solver.epochs=1"}), 0));
  ASSERT_TRUE(ended(probe.train(fit), 0, {"fitted again"}));
  EXPECT_EQ(probe.snapshot().state.preprocessing, source.snapshot().state.preprocessing);
  for (const char* epochs : {"solver.epochs=2", "solver.epochs=3"}) {
    ASSERT_TRUE(ended(own.train(from_snapshot + Words{epochs, "augmentation.img_size=16"}), 0));
    EXPECT_EQ(own.snapshot().state.model, begun.model) << epochs;
    fs::remove(snapshot);
  }
}

TEST(Finetune, ReplacesOrRemapsTheHeadAndRefusesAnythingElse) {
  const TinyExperiment source;
  ASSERT_TRUE(ended(source.train({"model.num_classes=9", "solver.epochs=1"}), 0));
  const StateDict before = source.snapshot().weights;
  const Words from{"model.initial_checkpoint=" + (source / "snapshot/last.pth.tar").string(),
                   "solver.lr=0", "solver.epochs=1"};

  const TinyExperiment replaced;
  EXPECT_TRUE(
      ended(replaced.train(from + Words{"model.name=resnet14"}), 2, {"layer1.1.conv1.weight"}));
  ASSERT_TRUE(ended(replaced.train(from), 0, {"new, for 6 classes", "fc.weight"}));
  EXPECT_TRUE(tensor_named(replaced.snapshot().weights, "conv1.weight")
                  .equal(tensor_named(before, "conv1.weight")));

  const TinyExperiment remapped;
  const Words mapped = from + Words{"finetune.label_map=" + (remapped / "map.json").string()};
  write_text(remapped / "map.json", "[8, 0, 1, 2, 3, 9]");
  EXPECT_TRUE(ended(remapped.train(mapped), 2, {"names the class 9"}));
  write_text(remapped / "map.json", "[8, 0, 1, 2, 3, 3]");
  ASSERT_TRUE(ended(remapped.train(mapped), 0, {"remapped from 9 to 6"}));
  EXPECT_TRUE(tensor_named(remapped.snapshot().weights, "fc.weight")[0].equal(
      tensor_named(before, "fc.weight")[8]));
  EXPECT_TRUE(ended(remapped.call({"eval"}, mapped), 0)) << "the map is not applied twice";
}

TEST(Finetune, FrozenLayersKeepTheirWeightsAndStatisticsToTheBit) {
  const TinyExperiment source;
  ASSERT_TRUE(ended(source.train(), 0));
  const StateDict before = source.snapshot().weights;
  const TinyExperiment tuned;
  const Words frozen =
      everything_on() +
      Words{"model.initial_checkpoint=" + (source / "snapshot/last.pth.tar").string(),
            "finetune.freeze=['*', '!layer3', '!fc']", "--nproc=2"};
  ASSERT_TRUE(ended(tuned.train(frozen), 0, {"Frozen"}));
  const Snapshot after = tuned.snapshot();
  for (const auto& [name, tensor] : before) {
    const bool trains = name.starts_with("layer3") || name.starts_with("fc");
    EXPECT_NE(tensor.equal(tensor_named(after.weights, name)), trains) << name;
    EXPECT_NE(tensor.equal(tensor_named(after.ema, name)), trains) << name;
  }
  const Words thawed = frozen + Words{"finetune.freeze=[]", "solver.epochs=3"};
  EXPECT_TRUE(ended(tuned.train(thawed), 2, {"no_resume_opt"}));
  EXPECT_TRUE(ended(tuned.train(thawed + Words{"model.no_resume_opt=true"}), 0));
}

TEST(Finetune, AGreyOblongModelOpensInTimmAndAgreesWithIt) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(
      experiment.train({"model.name=resnet18", "augmentation.input_size=[1,32,48]",
                        "augmentation.crop_mode=squash", "solver.epochs=1", "solver.lr=0.001"}),
      0));
  const Answer timm =
      ask_oracle("weights.logits_of_snapshot", {{"file", experiment / "snapshot/last.pth.tar"},
                                                {"name", "resnet18"},
                                                {"image", experiment / "data/train/ring/0.png"},
                                                {"size", {32, 48}},
                                                {"mode", "L"},
                                                {"in_chans", 1}});
  EXPECT_TRUE(close(predicted(experiment), timm.tensor(), 1e-2));
}

TEST(Scripted, TrainsResumesAndGoesBackToTimm) {
  const TinyExperiment whole;
  const TinyExperiment resumed;
  const fs::path file = whole / "model.pt";
  ask_oracle("weights.script", {{"file", file}, {"name", "regnetx_002"}, {"classes", 6}});
  const Words scripted{"model.torchscript=" + file.string(), "model.name=regnetx_002",
                       "solver.lr=0.001", "model.model_ema=true"};
  EXPECT_TRUE(ended(whole.train(scripted + Words{"model.num_classes=7"}), 2, {"it has 6 outputs"}));
  EXPECT_TRUE(ended(whole.train({"model.torchscript=" + (whole / "config.yaml").string()}), 2,
                    {"torch.jit.script"}));
  ASSERT_TRUE(ended(whole.train(scripted), 0));
  ASSERT_TRUE(ended(resumed.train(scripted + Words{"solver.epochs=1"}), 0));
  ASSERT_TRUE(ended(resumed.train(scripted), 0));
  EXPECT_TRUE(same_run(whole, resumed));

  EXPECT_TRUE(ended(whole.call({"eval"}), 2, {"name its file here"}));
  const Answer timm =
      ask_oracle("weights.logits_of_snapshot", {{"file", whole / "snapshot/model_best.pth.tar"},
                                                {"name", "regnetx_002"},
                                                {"image", whole / "data/train/ring/0.png"},
                                                {"size", {24, 24}}});
  EXPECT_TRUE(close(predicted(whole, scripted + Words{"--weights=model"}), timm.tensor(), 1e-2));
}

TEST(Distillation, AStudentThatEqualsItsTeacherHasNothingToLearn) {
  const TinyExperiment teacher;
  ASSERT_TRUE(ended(teacher.train(), 0));
  const std::string file = teacher / "snapshot/last.pth.tar";
  // With its BatchNorms frozen, the student computes what the teacher does.
  const Words teacher_outputs{"distill.teacher_checkpoint=" + file,
                              "distill.kd_alpha=1",
                              "distill.kd_temperature=2",
                              "distill.teacher_step=3",
                              "augmentation.cutmix=1",
                              "solver.epochs=1",
                              "solver.lr=0"};
  const auto loss = [&](const Words& more) {
    const TinyExperiment student;
    EXPECT_TRUE(ended(
        student.train(teacher_outputs +
                      Words{"model.initial_checkpoint=" + file, "finetune.freeze=['*', '!fc']"} +
                      more),
        0));
    return student.summary().at(0).at("train_loss");
  };
  EXPECT_NEAR(loss({"--nproc=2"}), 0, 1e-6);
  EXPECT_NEAR(loss({"amp=true"}), 0, 1e-4);
  EXPECT_GT(loss({"augmentation.mean=[0.9]"}), 1e-3) << "the teacher keeps its own normalisation";
  EXPECT_TRUE(ended(TinyExperiment().train(teacher_outputs + Words{"model.num_classes=7"}), 2,
                    {"it has 6 classes and the student 7"}));
}

}  // namespace
}  // namespace trainer::test
