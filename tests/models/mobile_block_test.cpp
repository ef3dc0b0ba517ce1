#include "device/device.h"
#include "models/layers/fusion.h"
#include "ops/targets.h"
#include "trainer/models/layers/batch_norm.h"
#include "trainer/models/layers/cost.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/squeeze_excite.h"

namespace trainer::test {
namespace {

class MobileBlocks : public OnEachTarget {
 protected:
  std::shared_ptr<Sequential> any_block(int inputs, int most_hidden) {
    using enum Activation;
    const bool adds = rng.chance(0.4);
    const std::shared_ptr<Sequential> block =
        adds ? make_layer<Residual>(0) : make_layer<Sequential>();
    const auto append = [&](int from, int to, ConvOptions options, Activation activation) {
      options.bias = rng.chance(0.3);
      block->append<Conv2d>(from, to, options);
      if (rng.chance(0.7)) {
        block->append<BatchNorm>(to, activation);
      } else if (activation != kNone) {
        block->append<Activate>(activation);
      }
    };
    const Activation activation = std::array{kNone, kRelu, kRelu6, kSilu, kHardSwish}[rng.below(5)];
    const int hidden = rng.chance(0.8) ? rng.between(1, most_hidden) : inputs;
    if (hidden != inputs) append(inputs, hidden, {}, activation);
    append(hidden, hidden,
           {.kernel = rng.chance(0.5) ? 3 : 5,
            .stride = adds ? 1 : rng.between(1, 2),
            .groups = hidden,
            .padding = rng.chance(0.5) ? Padding::kHalf : Padding::kSame},
           activation);
    if (rng.chance(0.5))
      block->append<SqueezeExcite>(
          hidden, rng.between(1, 90),
          SqueezeExciteOptions{.activation = kSilu,
                               .gate = rng.chance(0.5) ? kSigmoid : kHardSigmoid});
    append(hidden, adds ? inputs : rng.between(1, 100), {}, rng.chance(0.8) ? kNone : kRelu);
    block->for_each<Layer>([](Layer& layer) { layer.reset_parameters(); });
    block->for_each<BatchNorm>([](const BatchNorm& norm) {
      for (const at::Tensor& scale_or_shift : norm.parameters()) scale_or_shift.uniform_(0.5, 2);
      norm.buffers()[0].normal_();
    });
    block->eval();
    return block;
  }

  void expect_as_libtorch(at::IntArrayRef sizes, int most_hidden) {
    const at::NoGradGuard no_grad;
    const std::shared_ptr<Sequential> block = any_block(static_cast<int>(sizes[1]), most_hidden);
    const at::ScalarType type = any_type();
    const at::Tensor maps = drawn(sizes, rng.chance(0.8) ? type : at::kFloat);
    const auto fused = [&](const at::Tensor& input, int threads) {
      at::set_num_threads(threads);
      const Autocast autocast(at::kCPU, type == at::kFloat ? std::nullopt : std::optional(type));
      const InferenceWeights packed(*block);
      const CostLedger run_alone;
      at::Tensor output = block->forward(input);
      EXPECT_EQ(run_alone.entries().empty(), !simd::target().has_amx);
      at::set_num_threads(1);
      return output;
    };
    const at::Tensor output = fused(maps, 1);
    EXPECT_TRUE(output.equal(fused(maps, rng.between(2, 5)))) << "between numbers of threads";
    if (!simd::target().has_amx)
      EXPECT_TRUE(output.slice(0, -1).equal(fused(maps.slice(0, -1), 1))) << "in another batch";
    block->to(at::kDouble);
    EXPECT_TRUE(close(output, block->forward(maps.to(at::kDouble)), 2 * tolerance_for(type)))
        << type << sizes << *block;
  }
};

TEST_P(MobileBlocks, OfAnyShapeRunAsOneKernel) {
  for (int i = 0; i < 120 && !HasFailure(); ++i)
    expect_as_libtorch(
        {rng.between(1, 5), rng.between(2, 50), rng.between(1, 31), rng.between(1, 31)}, 130);
}

TEST_P(MobileBlocks, WhoseMapsAreCutIntoBandsAndGroupsOfSamples) {
  for (int i = 0; i < 6; ++i)
    expect_as_libtorch({rng.between(3, 7), 8, rng.between(70, 99), rng.between(70, 99)}, 70);
  expect_as_libtorch({1, 4, 12, 2500}, 20);
}

TEST_P(MobileBlocks, LeaveAnInputOfOtherChannelsForLibTorchToExplain) {
  const at::NoGradGuard no_grad;
  const std::shared_ptr<Sequential> block = any_block(8, 32);
  const InferenceWeights packed(*block);
  EXPECT_THROW(block->forward(drawn({1, 9, 5, 5})), c10::Error);
}

INSTANTIATE_ON_EACH_TARGET(MobileBlocks);

}  // namespace
}  // namespace trainer::test
