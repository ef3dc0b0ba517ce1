#include "simulator/timeline.h"
#include "support/comparison.h"
#include "trainer/device/device.h"
#include "trainer/models/layers/batch_norm.h"
#include "trainer/optim/optimizer.h"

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
  const Outcome outcome =
      experiment.train(everything_on() +
                       Words{"device=cuda", "solver.grad_accum_steps=1", "data_loader.batch_size=4",
                             "solver.log_interval=100", "augmentation.img_size=16"});
  // The check at start-up has one recording and three replays. Each epoch replays ten updates.
  EXPECT_TRUE(ended(outcome, 0, {"3 recordings, 23 replays, at most 2 ahead", " 0 read-backs"}));
}

}  // namespace
}  // namespace trainer::test
