#include "checkpoint/pth.h"
#include "device/device.h"
#include "device/transfer.h"
#include "ops/gpu_tensors.h"
#include "runtime/step_graph.h"
#include "simulator/blocks.h"
#include "simulator/timeline.h"
#include "support/support.h"

// Planted faults, each of which a GPU would punish. The simulator must too.

namespace trainer::test {
namespace {

using testing::ThrowsMessage;

class SimulatedFaults : public testing::Test {
 protected:
  SimulatedFaults() {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    prepare_device(device, {});
  }

  static auto throws(const char* text) { return ThrowsMessage<std::exception>(HasSubstr(text)); }

  at::Device device = select_device("cuda", 0);
  at::Tensor ones = at::ones(8, device);
};

TEST_F(SimulatedFaults, AHostReadIsASegfault) {
  EXPECT_DEATH(std::printf("%f", *ones.data_ptr<float>()), "SEGV");
}

TEST_F(SimulatedFaults, ACopyThatIsNotWaitedForHasNotArrived) {
  const at::Tensor early =
      staging_tensor({8}, at::kFloat, device).copy_(ones, /*non_blocking=*/true);
  EXPECT_TRUE(early.isnan().all().item<bool>());
  EXPECT_EQ(HostCopy(ones).wait().sum().item<float>(), 8);
  EXPECT_EQ(early.sum().item<float>(), 8);
}

TEST_F(SimulatedFaults, TheWriterOfWeightsRefusesADeviceTensor) {
  EXPECT_THAT([&] { write_pth(ones, [](std::string_view) {}); }, throws("is on simulated:0"));
}

TEST_F(SimulatedFaults, MixedDevicesAreRefusedButForScalarsAndIndices) {
  EXPECT_THAT([&] { return ones + at::ones(8); }, throws("on the same device"));
  EXPECT_THAT([&] { return at::cat({ones, at::ones(8)}); }, throws("on the same device"));
  EXPECT_THAT([&] { return ones * ones.to(select_device("cuda", 1)); },
              throws("on the same device"));
  EXPECT_THAT([&] { at::ones({}).add_(ones.sum()); }, throws("on the same device"));
  EXPECT_EQ((ones * at::full({}, 3.0)).index({at::tensor({1L, 2L})}).sum().item<float>(), 6);
}

TEST_F(SimulatedFaults, AValueFromTheHostIsFrozenIntoAGraph) {
  const auto last_result = [&](const std::function<at::Tensor(const Batch&, int step)>& work) {
    int step = 0;
    StepGraph graph("steps", graph_recorder(device),
                    [&](const Batch& batch) { return work(batch, step); });
    at::Tensor result;
    for (step = 1; step <= 5; ++step) result = graph.run({ones * step, {}});
    EXPECT_TRUE(graph.replays());
    return result[0].item<float>();
  };
  EXPECT_EQ(last_result([&](const Batch& batch, int) { return batch.images * 1; }), 5);
  EXPECT_EQ(last_result([&](const Batch&, int step) { return ones * step; }), 3);
  EXPECT_EQ(last_result([&](const Batch&, int step) { return ones * at::full({}, 1.0 * step); }),
            3);
}

TEST_F(SimulatedFaults, RecordingChangesNothingAndRefusesToWaitOrCopy) {
  const Recorder record = graph_recorder(device);
  const std::function<void()> replay = record([&] { ones.add_(1); });
  EXPECT_EQ(ones[0].item<float>(), 1);
  replay();
  replay();
  EXPECT_EQ(ones[0].item<float>(), 3);
  for (const std::function<void()>& work : std::vector<std::function<void()>>{
           [&] { ones.sum().item<float>(); }, [&] { ones.cpu(); }, [&] { ones.nonzero(); },
           [&] { ones.copy_(at::ones(8)); }, [&] { synchronize(device); }}) {
    EXPECT_THAT([&] { record(work); }, throws("not permitted while a graph is recorded"));
  }
  ones.reset();
  EXPECT_THAT(replay, throws("has been freed"));
}

TEST_F(SimulatedFaults, AutocastFollowsCudasRules) {
  const Autocast autocast(device, at::kHalf);
  const at::Tensor product = at::linear(ones.view({1, 8}), at::ones({8, 8}, device));
  EXPECT_EQ(product.scalar_type(), at::kHalf);
  // A CPU would leave both in 16 bits.
  EXPECT_EQ(at::layer_norm(product, {8}).scalar_type(), at::kFloat);
  EXPECT_EQ(product.sum().scalar_type(), at::kFloat);
}

TEST_F(SimulatedFaults, AKernelThatOverrunsOrIsMisalignedIsCaught) {
  const auto launch = [&](int64_t rows, int64_t offset, int64_t size = 12) {
    const at::Tensor values = at::ones(size, device);
    float* const start = gpu::address_of(values) + offset;
    gpu::launch(gpu::GeluBackward<float>{{rows, 8}, start, start, start, gpu::address_of(ones)});
  };
  launch(1, 0);
  EXPECT_DEATH(launch(2, 0), "heap-buffer-overflow");
  EXPECT_DEATH(launch(1, 1), "16 byte alignment");
  // A large block lies in an arena, between guards.
  launch(1, 32760, 32768);
  EXPECT_DEATH(launch(2, 32760, 32768), "use-after-poison");
}

TEST_F(SimulatedFaults, AMissingBarrierGivesAWrongSumAndADivergentOneAborts) {
  const auto threads_with_the_sum = [](bool waits) {
    std::array<int, gpu::kWarps> shared{};
    int right = 0;
    simulator::run_block(0, [&] {
      shared.at(gpu::warp_index()) = static_cast<int>(gpu::sum_over_warp(1.0F));
      if (waits) gpu::sync_block();
      right += std::reduce(shared.begin(), shared.end()) == gpu::kThreads ? 1 : 0;
    });
    return right;
  };
  EXPECT_EQ(threads_with_the_sum(true), gpu::kThreads);
  EXPECT_EQ(threads_with_the_sum(false), gpu::kWarp);
  EXPECT_DEATH(simulator::run_block(0,
                                    [] {
                                      if (gpu::thread_index() < 40) gpu::sync_block();
                                    }),
               "only some threads reached a barrier");
}

}  // namespace
}  // namespace trainer::test
