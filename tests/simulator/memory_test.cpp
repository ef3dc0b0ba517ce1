#include "support/comparison.h"
#include "support/paths.h"

// What trainer makes of a GPU whose memory is short.

namespace trainer::test {
namespace {

class SimulatedMemory : public testing::Test {
 protected:
  /// What the run stored, as the overrides that ask for it.
  static Words split_of(const TinyExperiment& experiment) {
    const Json split = Json::parse(read_text(experiment / "batch_split.json"));
    return {"data_loader.batch_size=" + split["batch_size"].dump(),
            "solver.grad_accum_steps=" + split["grad_accum_steps"].dump()};
  }

  const Words small_gpu{"SIMULATED_BYTES=9000000"};
  const Words large =
      everything_on() + Words{"device=cuda", "deterministic=true", "augmentation.img_size=32",
                              "data_loader.batch_size=48", "solver.grad_accum_steps=2"};
  TinyExperiment split{16, 1};
  TinyExperiment by_hand{16, 1};
};

TEST_F(SimulatedMemory, ABatchThatDoesNotFitTrainsAndResumesAsWithThatAccumulationGivenByHand) {
  ASSERT_TRUE(
      ended(run(small_gpu + split.command(large + Words{"solver.epochs=1"})), 0,
            {"a batch of 48 does not fit", "a batch of 32 does not fit", "96 images each"}));
  // On a GPU that now has room.
  ASSERT_TRUE(ended(split.train(large), 0, {"Resuming", "Going on with " + split_of(split)[0]}));
  ASSERT_TRUE(ended(by_hand.train(large + split_of(split)), 0));
  EXPECT_TRUE(same_run(split, by_hand));

  EXPECT_TRUE(
      succeeded_without(split.train(large + Words{"data_loader.batch_size=24"}), "Going on with"));
  write_text(split / "batch_split.json", "[");
  EXPECT_TRUE(ended(split.train(large), 2, {"batch_split.json", "delete it"}));
  EXPECT_TRUE(ended(split.train(large + Words{"--restart", "solver.epochs=1"}), 0));
  EXPECT_FALSE(fs::exists(split / "batch_split.json"));
}

TEST_F(SimulatedMemory, ABatchIsSplitInMidRunWhenItsImagesGrow) {
  const Words growing =
      large + Words{"augmentation.progressive_size=8", "augmentation.progressive_epochs=1"};
  const Outcome outcome = run(small_gpu + split.command(growing));
  ASSERT_TRUE(ended(outcome, 0, {"does not fit"}));
  EXPECT_GT(outcome.err.find("does not fit"), outcome.err.find("now 32x32"));
  ASSERT_TRUE(ended(by_hand.train(growing + Words{"solver.epochs=1"}), 0));
  ASSERT_TRUE(ended(by_hand.train(growing + split_of(split)), 0));
  EXPECT_TRUE(same_run(split, by_hand));
}

TEST_F(SimulatedMemory, AllRanksSplitWhenOneIsShort) {
  for (const char* more : {"BN.sync_bn=false", "BN.sync_bn=true"}) {
    const TinyExperiment shared(16, 1);
    const TinyExperiment given(16, 1);
    const Words recipe = large + Words{"solver.grad_accum_steps=1", "solver.epochs=1", more};
    const Words ranks{"WORLD_SIZE=2", "LOCAL_WORLD_SIZE=2",
                      fmt::format("MASTER_PORT={}", free_port())};
    Process second(ranks + small_gpu + Words{"RANK=1", "LOCAL_RANK=1"} + shared.command(recipe));
    ASSERT_TRUE(ended(run(ranks + Words{"RANK=0", "LOCAL_RANK=0"} + shared.command(recipe)), 0,
                      {"a batch of 48 does not fit"}));
    ASSERT_TRUE(ended(second.wait(), 0));
    ASSERT_TRUE(ended(given.train(recipe + split_of(shared) + Words{"--nproc=2"}), 0));
    EXPECT_TRUE(same_run(shared, given)) << more;
  }
}

TEST_F(SimulatedMemory, CheckKnowsTheWordsOfCudaAndItsLibrariesAndStoresNothing) {
  for (const std::string text :
       {"CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "FIND was unable to find an engine to execute this computation"}) {
    const Outcome outcome = run(
        small_gpu +
        Words{"SIMULATED_MEMORY_ERROR=" + text, kExecutable, "check", "--folder", split.folder()} +
        large + Words{"solver.grad_accum_steps=1", "cuda_graph=false"});
    EXPECT_TRUE(ended(outcome, 0, {"a batch of 48 does not fit", text}));
  }
  EXPECT_FALSE(fs::exists(split / "batch_split.json"));
}

TEST_F(SimulatedMemory, WhenNoBatchFitsTheRunSaysWhatSavesMemoryAndStoresNothing) {
  EXPECT_TRUE(ended(run(small_gpu + split.command(large + Words{"augmentation.img_size=256",
                                                                "data_loader.batch_size=2"})),
                    1, {"batch_size of 1 does not fit", "model.grad_checkpointing"}));
  EXPECT_FALSE(fs::exists(split / "batch_split.json"));
}

TEST_F(SimulatedMemory, InferenceTakesABatchThatDoesNotFitInParts) {
  ASSERT_TRUE(ended(split.train({"solver.epochs=1", "augmentation.img_size=48"}), 0));
  const Words command{kExecutable,
                      "eval",
                      "--split=train",
                      "--folder",
                      split.folder(),
                      "device=cuda",
                      "data_loader.vbatch_size=96"};
  const Outcome in_parts = run(small_gpu + command);
  ASSERT_TRUE(ended(in_parts, 0, {"96 images do not fit on the GPU at once"}));
  EXPECT_NEAR(Json::parse(in_parts.out)["loss"].get<double>(),
              Json::parse(run(command).out)["loss"].get<double>(), 1e-5);
}

}  // namespace
}  // namespace trainer::test
