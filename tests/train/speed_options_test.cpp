#include "support/experiment.h"
#include "support/paths.h"

namespace trainer::test {
namespace {

using Selftest = OnEachDevice;

TEST_P(Selftest, PassesAndListsEachPath) {
  const Outcome outcome = run({kExecutable, "selftest", "--device", GetParam()});
  EXPECT_TRUE(ended(outcome, 0)) << outcome.out;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("ok      local aggregation"), Not(HasSubstr("FAILED"))));
}

INSTANTIATE_ON_EACH_DEVICE(Selftest);

TEST(Benchmark, GivesTimmItsBestOnAGpu) {
  const Answer plan = ask_oracle("benchmark.gpu_plan");
  EXPECT_EQ(plan["our_workers"].number(), 15);
  EXPECT_EQ(plan["timms_workers"].number(), 15);
  EXPECT_THAT(plan["against_best"].text(), AllOf(HasSubstr("vit_base_patch16_224"),
                                                 HasSubstr("epoch float16: resnet50, 224 px")));
  EXPECT_THAT(plan["flags"].text(),
              AllOf(HasSubstr("--compile=default"), HasSubstr("--compile=reduce-overhead")));
}

TEST(VectorKernels, AreHeldBackAlongWithLibTorchs) {
  if (!processor_has("avx2")) GTEST_SKIP() << "no AVX2";
  const auto log_with = [](const std::string& variable) {
    const TinyExperiment experiment;
    return run(Words{"env", variable} + experiment.command({"device=cpu", "solver.epochs=1"})).err;
  };
  EXPECT_THAT(log_with("ATEN_CPU_CAPABILITY=avx2"), HasSubstr("AVX2 kernels"));
  EXPECT_THAT(log_with("ONEDNN_MAX_CPU_ISA=AVX512_CORE_BF16"),
              AllOf(HasSubstr(" kernels"), Not(HasSubstr("AMX"))));
}

TEST(MixedPrecision, WarnsOfATypeThatTheProcessorLacks) {
  for (const auto& [type, flag] :
       {std::pair{"bfloat16", "avx512_bf16"}, {"float16", "avx512_fp16"}}) {
    const Outcome outcome = TinyExperiment().train(
        {"device=cpu", "amp=true", fmt::format("amp_dtype={}", type), "solver.epochs=1"});
    EXPECT_TRUE(ended(outcome, 0));
    EXPECT_NE(outcome.err.find(fmt::format("has no {} instructions", type)) != std::string::npos,
              processor_has(flag));
  }
}

TEST(ProgressiveResizing, GrowsToTheFullSizeAndResumesExactly) {
  const Words growing{"augmentation.progressive_size=8", "augmentation.progressive_epochs=2",
                      "solver.epochs=3"};
  const TinyExperiment unbroken;
  const TinyExperiment resumed;
  EXPECT_TRUE(ended(unbroken.train(growing), 0, {"now 8x8", "now 16x16", "now 24x24"}));
  ASSERT_TRUE(ended(resumed.train(growing + Words{"solver.epochs=1"}), 0));
  ASSERT_TRUE(ended(resumed.train(growing), 0));
  EXPECT_TRUE(same_run(unbroken, resumed));
  EXPECT_TRUE(ended(TinyExperiment().train(growing + Words{"model.name=vit_tiny_patch16_224",
                                                           "augmentation.img_size=32",
                                                           "augmentation.progressive_size=16"}),
                    2, {"progressive_size", "only inputs of the size"}));
}

}  // namespace
}  // namespace trainer::test
