#include "support/comparison.h"
#include "support/paths.h"
#include "trainer/core/text.h"

// What trainer makes of a GPU on which a path is slow or wrong, or whose memory is short.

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
  for (const auto& [kernel, path] : {std::pair{"SettleNorm", "batch_norm"},
                                     {"AddAndNormBackward", "layer_norm"},
                                     {"GeluBackward", "gelu"},
                                     {"Aggregate", "aggregation"},
                                     {"ScalePixels", "squeeze_excite"},
                                     {"RouteToWinners", "max_pool"},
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
  Process second(ranks + Words{"RANK=1", "LOCAL_RANK=1", "SIMULATED_WRONG=SettleNorm"} + command);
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

TEST(SimulatedMemory, ABatchThatDoesNotFitIsAnsweredWithOneOfTheSameUpdate) {
  const TinyExperiment experiment(16, 1);
  const Words limit{"SIMULATED_BYTES=9000000"};
  const Words large{"device=cuda", "augmentation.img_size=32", "data_loader.batch_size=48",
                    "solver.grad_accum_steps=2", "solver.epochs=1"};
  EXPECT_TRUE(ended(run(limit + experiment.command(large)), 1,
                    {"batch_size of 48 does not fit",
                     "data_loader.batch_size=32 solver.grad_accum_steps=3 keeps"}));
  const Outcome checked =
      run(limit + Words{kExecutable, "check", "--folder", experiment.folder()} + large);
  ASSERT_TRUE(ended(checked, 1, {"batch_size of 48 does not fit", " fits, and keeps"}));
  const size_t begin = checked.err.find("data_loader.batch_size=");
  const std::vector<std::string_view> advice =
      split(std::string_view(checked.err).substr(begin), ' ');
  EXPECT_NE(advice[0], "data_loader.batch_size=32");
  EXPECT_TRUE(ended(run(limit + experiment.command(
                                    large + Words{std::string(advice[0]), std::string(advice[1])})),
                    0, {"96 images each"}));
}

}  // namespace
}  // namespace trainer::test
