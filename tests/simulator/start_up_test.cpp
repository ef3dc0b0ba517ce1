#include "support/comparison.h"
#include "support/paths.h"

// What trainer makes of a GPU on which a path is slow or wrong.

namespace trainer::test {
namespace {

Outcome train_where(const TinyExperiment& experiment, const std::string& fault,
                    const Words& more = {}) {
  return run(Words{fault} +
             experiment.command(
                 Words{"device=cuda", "solver.epochs=1", "augmentation.img_size=16"} + more));
}

const std::string kAllPaths =
    "Fast paths: batch_norm, layer_norm, gelu, aggregation, squeeze_excite, max_pool, upload, "
    "update\n";

TEST(SimulatedStartUp, ASlowPathIsDroppedAndStaysSoAcrossAResume) {
  const std::string slow = "SIMULATED_SLOW=BatchNormPass";
  const TinyExperiment experiment;
  EXPECT_TRUE(ended(train_where(experiment, slow), 0,
                    {"Times as fast as LibTorch: batch_norm 0.0", "; not batch_norm\n"}));
  const Outcome resumed = train_where(experiment, "SIMULATED_SLOW=Upload", {"solver.epochs=2"});
  EXPECT_TRUE(ended(resumed, 0, {"Resuming", "; not batch_norm\n"}));
  EXPECT_THAT(resumed.err, Not(HasSubstr("Times as fast")));
  // A timing holds only for its precision.
  EXPECT_TRUE(ended(train_where(experiment, "SIMULATED_SLOW=", {"amp=true"}), 0, {kAllPaths}));
  write_text(experiment / "fast_paths.json", "[");
  EXPECT_TRUE(ended(train_where(experiment, slow), 2, {"fast_paths.json", "delete it"}));
}

TEST(SimulatedStartUp, ADeterministicRunTakesNoTimingAndFollowsNone) {
  const TinyExperiment experiment;
  ASSERT_TRUE(
      ended(train_where(experiment, "SIMULATED_SLOW=BatchNormPass"), 0, {"not batch_norm"}));
  const Outcome outcome =
      train_where(experiment, "SIMULATED_SLOW=BatchNormPass", {"deterministic=true"});
  EXPECT_TRUE(ended(outcome, 0, {kAllPaths}));
  EXPECT_THAT(outcome.err, Not(HasSubstr("Times as fast")));
}

TEST(SimulatedStartUp, EachWrongKernelIsNamedAndDropped) {
  for (const auto& [kernel, path] : {std::pair{"FinishNorm", "batch_norm"},
                                     {"AddAndNormBackward", "layer_norm"},
                                     {"GeluBackward", "gelu"},
                                     {"Aggregate", "aggregation"},
                                     {"ScalePixels", "squeeze_excite"},
                                     {"MaxPoolBackward", "max_pool"},
                                     {"Upload", "upload"},
                                     {"gpu6Update", "update"}}) {
    EXPECT_TRUE(ended(train_where(TinyExperiment(2, 1), fmt::format("SIMULATED_WRONG={}", kernel)),
                      0, {"failed its check on this device", fmt::format("; not {}\n", path)}));
  }
}

TEST(SimulatedStartUp, AllRanksDropWhatIsWrongOnOne) {
  const TinyExperiment experiment;
  const Words ranks{"WORLD_SIZE=2", "LOCAL_WORLD_SIZE=2",
                    fmt::format("MASTER_PORT={}", free_port())};
  const Words command = experiment.command({"device=cuda", "BN.sync_bn=true", "solver.epochs=1"});
  Process second(ranks + Words{"RANK=1", "LOCAL_RANK=1", "SIMULATED_WRONG=FinishNorm"} + command);
  EXPECT_TRUE(
      ended(run(ranks + Words{"RANK=0", "LOCAL_RANK=0"} + command), 0, {"; not batch_norm\n"}));
  EXPECT_TRUE(ended(second.wait(), 0, {"failed its check"}));
}

TEST(SimulatedStartUp, AFailedRecordingFailsTheSelftestButNotARun) {
  const Outcome selftest = run({"SIMULATED_UNRECORDABLE=dropout", kExecutable, "selftest"});
  EXPECT_TRUE(ended(selftest, 1));
  EXPECT_THAT(selftest.out, testing::ContainsRegex("FAILED  CUDA graph +no graph was recorded"));

  const TinyExperiment broken_off;
  const TinyExperiment replayed;
  const Outcome outcome = train_where(broken_off, "SIMULATED_UNRECORDABLE=convolution_backward");
  EXPECT_TRUE(ended(outcome, 0, {"recording one failed"}));
  EXPECT_THAT(outcome.err, Not(HasSubstr(kRunsAsAGraph)));
  ASSERT_TRUE(ended(train_where(replayed, "SIMULATED_UNRECORDABLE="), 0, {kRunsAsAGraph}));
  EXPECT_TRUE(same_run(broken_off, replayed));
}

TEST(SimulatedStartUp, SelftestFindsAWrongGradientInLibTorchsOwnKernels) {
  const TinyExperiment experiment;
  const Outcome outcome = run({"SIMULATED_WRONG=aten::avg_pool2d_backward", kExecutable, "selftest",
                               "--folder", experiment.folder(), "--device=cuda",
                               "model.name=cotnet50", "augmentation.img_size=64"});
  EXPECT_TRUE(ended(outcome, 1));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("FAILED  gradients of cotnet50 +that of layer"));
}

TEST(SimulatedStartUp, AWrongGradientOfOneLayerFailsTheComparisonWithTheCpu) {
  JobPair pair;
  pair.faults = {"SIMULATED_SKEWED=[32, 16, 1, 1]"};
  const testing::AssertionResult result = pair.train_alike({}, 0.02);
  EXPECT_FALSE(result);
  EXPECT_THAT(result.message(), HasSubstr("layer2.0.downsample.0.weight"));
}

TEST(SimulatedStartUp, OnlyWhatTimingDecidedIsStored) {
  const TinyExperiment short_of_memory(2, 1);
  const Outcome outcome =
      train_where(short_of_memory, "SIMULATED_BYTES=2000000", {"data_loader.batch_size=2"});
  EXPECT_TRUE(ended(outcome, 0, {"too little memory is free to check the fast path"}));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("; not "), Not(HasSubstr("Please report"))));
  EXPECT_TRUE(ended(train_where(short_of_memory, "SIMULATED_SLOW="), 0, {kAllPaths}));

  const TinyExperiment faulty(2, 1);
  ASSERT_TRUE(ended(train_where(faulty, "SIMULATED_WRONG=GeluBackward"), 0, {"; not gelu"}));
  EXPECT_TRUE(ended(train_where(faulty, "SIMULATED_WRONG="), 0, {kAllPaths}));
}

TEST(SimulatedStartUp, InferenceChecksOnlyForwardPassesAndTimesNothing) {
  const TinyExperiment experiment(2, 1);
  ASSERT_TRUE(ended(experiment.train({"solver.epochs=1"}), 0));
  const auto predict = [&](const char* fault, const Words& more = {}) {
    return run(Words{fault, kExecutable, "predict", "--folder", experiment.folder(), "device=cuda",
                     experiment / "data/val/ring"} +
               more);
  };
  const Outcome outcome = predict("SIMULATED_WRONG=Backward");
  EXPECT_TRUE(ended(outcome, 0, {kAllPaths, "0 recordings"}));
  EXPECT_THAT(outcome.err, Not(HasSubstr("Times as fast")));
  EXPECT_TRUE(ended(predict("SIMULATED_WRONG=PoolMaxima"), 0, {"; not max_pool"}));
  EXPECT_TRUE(ended(predict("SIMULATED_WRONG=Backward", {"--heatmap", experiment / "maps"}), 0,
                    {"; not layer_norm, gelu"}));
}

TEST(SimulatedStartUp, Bfloat16OnAnOlderGpuGetsAWarning) {
  const std::string warning = "this GPU has no bfloat16 instructions";
  const TinyExperiment experiment(2, 1);
  const Words bfloat16{"amp=true", "amp_dtype=bfloat16"};
  EXPECT_TRUE(ended(train_where(experiment, "SIMULATED_NO_BFLOAT16=1", bfloat16), 0, {warning}));
  EXPECT_TRUE(
      succeeded_without(train_where(experiment, "SIMULATED_NO_BFLOAT16=1", {"amp=true"}), warning));
  EXPECT_TRUE(succeeded_without(train_where(experiment, "SIMULATED_SLOW=", bfloat16), warning));
}

TEST(SimulatedStartUp, ABenchmarkSaysWhatFellBack) {
  const TinyExperiment experiment;
  const auto bench = [&](const char* fault) {
    return Json::parse(run({fault, kExecutable, "bench", "step", "--folder", experiment.folder(),
                            "--images=8", "device=cuda"})
                           .out);
  };
  const Json without_graph = bench("SIMULATED_UNRECORDABLE=convolution_backward");
  EXPECT_EQ(without_graph["cuda_graph"], false);
  EXPECT_EQ(without_graph["fast_paths"]["batch_norm"], true);
  const Json without_path = bench("SIMULATED_WRONG=FinishNorm");
  EXPECT_EQ(without_path["cuda_graph"], true);
  EXPECT_EQ(without_path["fast_paths"]["batch_norm"], false);
  const Words run_with_both =
      Words{"env", "SIMULATED_WRONG=FinishNorm", "SIMULATED_UNRECORDABLE=convolution_backward"} +
      experiment.command({"device=cuda", "solver.epochs=1"});
  EXPECT_THAT(ask_oracle("benchmark.notes_of", {{"program", run_with_both}}).text(),
              AllOf(HasSubstr("; not batch_norm"), HasSubstr("updates run without a CUDA graph")));
}

}  // namespace
}  // namespace trainer::test
