#include "ops/aggregation.h"

#include "device/device.h"
#include "support/support.h"

namespace trainer::test {
namespace {

using Aggregation = OnEachDevice;

TEST_P(Aggregation, KernelsMatchTheReferenceInBothDirections) {
  seed_device(device(), 0);
  const auto options = at::TensorOptions(device()).dtype(at::kDouble);
  const std::vector<std::array<int64_t, 5>> shapes{
      {16, 2, 1, 5, 7}, {48, 6, 2, 4, 3}, {8, 1, 1, 1, 1}, {72, 9, 1, 2, 9}};
  for (const auto& [channels, kernels, groups, height, width] : shapes) {
    for (const auto format : {at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast}) {
      // Numbers that every type holds exactly.
      const auto draw = [&](int64_t planes) {
        return at::randn({3, planes, height, width}, options).to(at::kBFloat16).contiguous(format);
      };
      const at::Tensor values = draw(channels);
      const at::Tensor weights = draw(kernels * 9);
      const at::Tensor upstream = draw(channels);
      const auto pass = [&](auto* function, at::ScalarType dtype) {
        const at::Tensor v = values.to(dtype).detach().requires_grad_();
        const at::Tensor w = weights.to(dtype).detach().requires_grad_();
        const at::Tensor output = function(v, w, groups);
        output.backward(upstream.to(dtype));
        return StateDict{{"output", output}, {"values", v.grad()}, {"weights", w.grad()}};
      };
      const StateDict expected = pass(local_aggregation_reference, at::kDouble);
      EXPECT_TRUE(close(pass(local_aggregation, at::kDouble), expected, 1e-13));
      EXPECT_TRUE(close(pass(local_aggregation, at::kFloat), expected, 1e-6));
      EXPECT_TRUE(close(pass(local_aggregation, at::kBFloat16), expected, 1e-2));
    }
  }
}

TEST_P(Aggregation, ChannelCUsesKernelCModKWithTapsInRowMajorOrder) {
  const at::Tensor values = at::arange(36.0, device()).view({1, 4, 3, 3});
  const at::Tensor weights = at::zeros({1, 18, 3, 3}, device());
  weights[0][5] = 1;       // the first kernel takes the pixel to the right
  weights[0][9 + 1] = 10;  // the second the one above
  const at::Tensor output = local_aggregation(values, weights, 1)[0];
  EXPECT_TRUE(close(output.select(1, 1).select(1, 1), at::tensor({5, 100, 23, 280}), 0));
  EXPECT_EQ(output[0][1][2].item<float>(), 0);
}

INSTANTIATE_ON_EACH_DEVICE(Aggregation);

}  // namespace
}  // namespace trainer::test
