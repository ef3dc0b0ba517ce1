#include "ops/batch_norm.h"

#include <torch/csrc/autograd/autograd.h>

#include "ops/targets.h"
#include "trainer/ops/channel_gate.h"

namespace trainer::test {
namespace {

using FusedOps = OnEachDevice;

// The output, the running statistics and all gradients. `operands` ends with the upstream gradient.
StateDict through_batch_norm(decltype(&batch_norm_act) kernel, std::vector<at::Tensor> operands,
                             Activation activation, bool learns) {
  const at::Tensor upstream = operands.back();
  operands.pop_back();
  for (at::Tensor& operand : operands) operand = operand.detach().requires_grad_();
  const NormState state{
      operands[1], operands[2], at::full_like(operands[1], 29), at::full_like(operands[1], 2),
      learns,      0.3};
  const at::Tensor output =
      kernel(operands[0], state, activation, operands.size() > 3 ? operands[3] : at::Tensor());
  StateDict results{
      {"output", output}, {"mean", state.running_mean}, {"variance", state.running_variance}};
  for (const at::Tensor& gradient : torch::autograd::grad({output}, operands, {upstream}))
    results.emplace_back(fmt::format("gradient {}", results.size() - 3), gradient);
  return results;
}

void expect_batch_norm_to_match_the_reference(at::Device device) {
  using enum Activation;
  Rng rng = test_rng(0);
  at::manual_seed(0);
  for (int i = 0; i < 150; ++i) {
    const Activation activation = std::array{kNone, kRelu, kRelu6, kSilu, kHardSwish}[i % 5];
    const at::ScalarType dtype =
        std::array{at::kFloat, at::kFloat, at::kFloat, at::kHalf, at::kBFloat16}[rng.below(5)];
    // A GPU leaves other channel counts to LibTorch, and a CPU float16.
    if (device.is_cpu() && dtype == at::kHalf) continue;
    const int64_t channels =
        rng.chance(0.7) || !device.is_cpu() ? 8 * rng.between(1, 12) : rng.between(1, 20);
    const std::vector<int64_t> sizes{rng.between(4, 8), channels, rng.between(2, 12),
                                     rng.between(1, 12)};
    // A mean far from 0, which a plain sum of squares would lose digits to.
    std::vector<at::Tensor> ours{(at::randn(sizes) + 30).to(dtype), 2 * at::randn(channels),
                                 at::randn(channels), at::randn(sizes).to(dtype)};
    if (i % 5 < 2 && rng.chance(0.5)) ours.push_back(at::randn(sizes).to(dtype));
    std::vector<at::Tensor> theirs;
    for (at::Tensor& operand : ours) {
      theirs.push_back(operand.to(at::kDouble));
      operand = operand.to(device);
      if (operand.dim() == 4) operand = operand.contiguous(at::MemoryFormat::ChannelsLast);
    }
    ASSERT_TRUE(
        uses_batch_norm_kernels(ours[0], activation, ours.size() > 4 ? ours[3] : at::Tensor()));
    const bool learns = rng.chance(0.7);
    ASSERT_TRUE(close(through_batch_norm(batch_norm_act, ours, activation, learns),
                      through_batch_norm(batch_norm_act_reference, theirs, activation, learns),
                      dtype == at::kFloat ? 1e-4 : 1e-2))
        << i;
  }
}

TEST_P(FusedOps, BatchNormMatchesTheReferenceInBothDirections) {
  expect_batch_norm_to_match_the_reference(device());
}

using VectorBatchNorm = OnEachTarget;

TEST_P(VectorBatchNorm, MatchesTheReferenceInBothDirections) {
  expect_batch_norm_to_match_the_reference(at::kCPU);
}

INSTANTIATE_ON_EACH_TARGET(VectorBatchNorm);

TEST_P(FusedOps, BatchNormLetsNanThroughEveryActivation) {
  const at::Tensor input =
      at::full({2, 8, 2, 2}, NAN, device()).contiguous(at::MemoryFormat::ChannelsLast);
  const at::Tensor ones = at::ones(8, device());
  for (const auto activation :
       {Activation::kRelu, Activation::kRelu6, Activation::kSilu, Activation::kHardSwish})
    EXPECT_TRUE(batch_norm_act(input, {ones, ones, ones, ones, false}, activation)
                    .isnan()
                    .all()
                    .item<bool>());
}

TEST_P(FusedOps, SqueezeExciteMatchesTheReferenceInBothDirections) {
  at::manual_seed(0);
  for (const int64_t channels : {5, 8, 48}) {
    const at::Tensor input = at::randn({3, channels, 4, 7}, device())
                                 .contiguous(at::MemoryFormat::ChannelsLast)
                                 .requires_grad_();
    const at::Tensor output = gate_channels(input, spatial_mean(input).sigmoid());
    const at::Tensor expected = input * input.mean({2, 3}, /*keepdim=*/true).sigmoid();
    const at::Tensor upstream = at::randn_like(expected);
    EXPECT_TRUE(close(output, expected, 1e-6));
    EXPECT_TRUE(close(torch::autograd::grad({output}, {input}, {upstream})[0],
                      torch::autograd::grad({expected}, {input}, {upstream})[0], 1e-6));
  }
}

INSTANTIATE_ON_EACH_DEVICE(FusedOps);

}  // namespace
}  // namespace trainer::test
