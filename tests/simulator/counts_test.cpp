#include "core/text.h"
#include "device/device.h"
#include "media/decode.h"
#include "optim/optimizer.h"
#include "simulator/timeline.h"
#include "support/comparison.h"
#include "trainer/models/layers/batch_norm.h"
#include "trainer/models/registry.h"

// What is queued for a GPU, and how the host keeps out of its way.

namespace trainer::test {
namespace {

class SimulatedCounts : public testing::Test {
 protected:
  SimulatedCounts() { prepare_device(device, {}); }

  static int64_t operators_of(const std::function<void()>& work) {
    const int64_t before = simulator::counts().operators;
    work();
    return simulator::counts().operators - before;
  }

  at::Device device = select_device("cuda", 0);
};

TEST_F(SimulatedCounts, BatchNormWithResidualAndReluIsSixLaunchesForBothDirections) {
  BatchNorm norm(16);
  for (const at::Tensor& parameter : norm.parameters()) parameter.detach().fill_(1);
  norm.to(device);
  const auto map = [&] {
    return at::randn({4, 16, 5, 5}, device)
        .to(at::kHalf)
        .contiguous(at::MemoryFormat::ChannelsLast);
  };
  const at::Tensor input = map().requires_grad_();
  const at::Tensor residual = map().requires_grad_();
  const at::Tensor upstream = map();
  EXPECT_EQ(operators_of([&] {
              norm.forward_adding(input, residual, Activation::kRelu).backward(upstream);
            }),
            6);
  EXPECT_EQ(norm.named_buffers()["num_batches_tracked"].item<int64_t>(), 1);
}

// The counts follow from each architecture. A path that stops applying is otherwise only slower.
TEST_F(SimulatedCounts, EachFamilyTakesItsFusedKernelsUnderAmp) {
  using Launches = std::map<std::string, int64_t>;
  const auto blocks = [](int count, bool gelu = true) {
    return Launches{{"AddAndNorm", 2 * count},
                    {"AddAndNormBackward", 2 * count},
                    {"GeluBackward", gelu ? count : 0}};
  };
  const auto maps = [](int gates = 0, int pools = 0, int aggregations = 0) {
    return Launches{{"SumPixels", 2 * gates + 1},  // one is the global pool
                    {"PoolMaxima", pools},
                    {"Aggregate", 3 * aggregations}};
  };
  const std::vector<std::string> small{"embed_dim=48", "depth=3", "num_heads=3"};
  const std::vector<std::tuple<std::string, std::vector<std::string>, Launches>> families{
      {"resnet18", {}, maps(0, 1)},
      {"seresnet18", {}, maps(8, 1)},
      {"regnety_002", {}, maps(13)},
      {"densenet121", {}, maps(0, 1)},
      {"efficientnet_b0", {}, maps(16)},
      {"efficientnet_b0_dq", {}, maps()},
      {"mobilenetv3_small_050", {}, maps(9)},
      {"cotnet50", {}, maps(16, 1, 16)},
      {"zennet_cifar10_model_size05M_res32", {}, maps()},
      {"convnext_tiny", {"depths=[1,1,2,1]", "dims=[8,16,32,64]"}, {{"GeluBackward", 5}}},
      {"convnextv2_tiny", {"depths=[1,1,1,1]", "dims=[8,16,32,64]"}, {{"GeluBackward", 4}}},
      {"swin_tiny_patch4_window7_224", {}, blocks(12)},
      {"vit_tiny_patch16_224", small, blocks(3)},
      {"deit3_small_patch16_224", small, blocks(3)},
      {"vit_base_patch14_dinov2", small, blocks(3)},
      {"vit_small_patch16_dinov3", small, blocks(3)},
      {"vit_base_patch16_clip_quickgelu_224", small, blocks(3, /*gelu=*/false)},
      {"vit_base_patch16_siglip_224", small, {{"AddAndNorm", 6}, {"GeluBackward", 4}}},
      {"videomae_micro_patch8_32", {}, blocks(2)}};
  for (const auto& [name, arguments, expected] : families) {
    const bool is_video = name.starts_with("video");
    ModelOptions options{.num_classes = 8,
                         .input = {32, 32},
                         .drop_path = name == "densenet121" ? 0 : 0.1,
                         .arguments = arguments};
    options.video.frames = is_video ? 4 : 0;
    const std::shared_ptr<Classifier> model = find_model(name).build(options);
    model->initialize(0);
    model->place(device, at::MemoryFormat::ChannelsLast);
    const at::Tensor input =
        is_video ? at::randn({2, 3, 4, 32, 32})
                 : at::randn({2, 3, 32, 32}).contiguous(at::MemoryFormat::ChannelsLast);
    Launches before = simulator::counts().launches;
    {
      const Autocast autocast(device, at::kBFloat16);
      model->forward(input.to(device, at::kBFloat16)).sum().backward();
    }
    Launches after = simulator::counts().launches;
    int64_t norms = 0;
    model->for_each<BatchNorm>([&](const BatchNorm&) { ++norms; });
    EXPECT_EQ(after["BatchNormPass"] - before["BatchNormPass"], 4 * norms) << name;
    for (const auto& [kernel, count] : expected)
      EXPECT_EQ(after[kernel] - before[kernel], count) << name << ": " << kernel;
  }
}

TEST_F(SimulatedCounts, TheMainJobFromJpegFilesFusesAll24NormsOfDinov2) {
  const TinyExperiment experiment(4, 2);
  for (const fs::path& file :
       std::vector<fs::path>(fs::recursive_directory_iterator(experiment / "data"), {})) {
    if (file.extension() != ".png") continue;
    save_image(fs::path(file).replace_extension(".jpg"), decode_image(read_text(file), {}));
    fs::remove(file);
  }
  // All twelve blocks, but narrow ones.
  const Words job{"device=cuda",
                  "amp=true",
                  "model.name=vit_base_patch14_dinov2",
                  "model.model_kwargs=[embed_dim=48, num_heads=3]",
                  "augmentation.img_size=28",
                  "solver.lr=1e-3",
                  "data_loader.batch_size=6",
                  "model.drop_path=0.1"};
  const Outcome trained = experiment.train(job + Words{"solver.epochs=1"});
  EXPECT_TRUE(ended(trained, 0,
                    {kRunsAsAGraph, kInfersAsAGraph,
                     "Its launches: 24 AddAndNorm, 24 AddAndNormBackward,", " 12 GeluBackward"}));
  EXPECT_THAT(trained.err, AllOf(Not(HasSubstr("; not ")), Not(HasSubstr("failed"))));
  EXPECT_TRUE(ended(experiment.train(job), 0, {"Resuming"}));
  EXPECT_GT(experiment.snapshot().optimizer.at(0).second.item<float>(), 0)
      << "every update overflowed";
  EXPECT_TRUE(ended(experiment.call({"eval"}, job), 0, {kInfersAsAGraph}));
  EXPECT_TRUE(ended(experiment.call({"predict"}, job + Words{experiment / "data/val"}), 0,
                    {kInfersAsAGraph}));
  EXPECT_TRUE(ended(experiment.call({"export", "--out", experiment / "out"}, job), 0));
}

TEST_F(SimulatedCounts, InferenceStaysABatchAheadOfItsResultsAndTakesLargeBatches) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train({"solver.epochs=1"}), 0));
  const std::string files = experiment / "data/train";
  for (const Words& command : {Words{"eval", "--split=train"}, Words{"predict", files},
                               Words{"embed", files, "--out", experiment / "features"}}) {
    // Of 24 batches, two run before the recording.
    EXPECT_TRUE(ended(experiment.call(command, {"device=cuda"}), 0,
                      {"1 recordings, 22 replays, at most 2 ahead"}))
        << command[0];
  }
  ASSERT_TRUE(ended(experiment.train({"device=cuda", "data_loader.vbatch_size=0"}), 0));
  EXPECT_THAT(read_text(experiment / "config.resolved.yaml"), HasSubstr("vbatch_size: 1024"));
}

TEST_F(SimulatedCounts, NoOptimizerLaunchesMoreForMoreParameters) {
  for (const std::string& name : optimizer_names()) {
    const auto launches = [&](int count) {
      StateDict weights;
      for (int i = 0; i < count; ++i) {
        weights.emplace_back(std::to_string(i), at::randn({3, 5}, device));
        weights.back().second.mutable_grad() = at::randn({3, 5}, device);
      }
      Optimizer optimizer(weights, {.name = name});
      optimizer.set_rates({0.1, 0.1});
      return operators_of([&] { optimizer.update({false, device}, {0.1, ClipMode::kAgc}, 1); });
    };
    EXPECT_EQ(launches(20), launches(2)) << name;
  }
}

TEST_F(SimulatedCounts, TheHostStaysTwoUpdatesAheadReadsNothingBackAndRecordsAnewAfterEvaluating) {
  const TinyExperiment experiment;
  const Outcome outcome = experiment.train(
      everything_on() + Words{"device=cuda", "solver.grad_accum_steps=1",
                              "data_loader.batch_size=4", "solver.log_interval=100",
                              "data_loader.vbatch_size=100", "augmentation.img_size=16"});
  // The check at start-up has one recording and three replays. Each epoch replays ten updates.
  EXPECT_TRUE(ended(outcome, 0, {"3 recordings, 23 replays, at most 2 ahead", " 0 read-backs."}));
}

}  // namespace
}  // namespace trainer::test
