#include "trainer/ops/conv.h"

#include <torch/csrc/autograd/autograd.h>

#include "support/support.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer::test {
namespace {

TEST(SmallMapConv, MatchesLibTorchInBothDirections) {
  Rng rng = test_rng(0);
  at::manual_seed(0);
  for (int i = 0; i < 200; ++i) {
    const int kernel = 2 * rng.between(0, 3) + 1;
    const ConvGeometry geometry{.stride = rng.between(1, 3), .padding = kernel / 2};
    const int channels = rng.between(1, 6);
    // Narrowed, so that they start inside their storage as flat weights do.
    const auto random = [](at::IntArrayRef sizes) {
      return at::randn(sizes, at::kDouble)
          .contiguous(at::MemoryFormat::ChannelsLast)
          .slice(0, 1)
          .requires_grad_();
    };
    const at::Tensor input =
        random({rng.between(2, 5), channels, rng.between(1, 5), rng.between(1, 5)});
    const at::Tensor weight = random({rng.between(2, 6), channels, kernel, kernel});
    const at::Tensor expected = at::conv2d(input, weight, {}, geometry.stride, geometry.padding);
    const at::Tensor output = small_map_conv2d(input, weight, geometry);
    ASSERT_TRUE(close(output, expected, 1e-12)) << i;

    const at::Tensor upstream = at::randn_like(expected);
    const auto ours = torch::autograd::grad({output}, {input, weight}, {upstream});
    const auto theirs = torch::autograd::grad({expected}, {input, weight}, {upstream});
    ASSERT_TRUE(close(ours[0], theirs[0], 1e-12)) << i;
    ASSERT_TRUE(close(ours[1], theirs[1], 1e-12)) << i;
  }
}

TEST(SmallMapConv, IsChosenForSmallMapsUnlessSwitchedOff) {
  const at::Tensor weight =
      at::ones({4, 4, 3, 3}).contiguous(at::MemoryFormat::ChannelsLast).requires_grad_();
  const auto kernel_for = [&](int side) {
    return conv2d(at::ones({8, 4, side, side}), weight, {}, {.padding = 1}).grad_fn()->name();
  };
  EXPECT_THAT(kernel_for(2), HasSubstr("SmallMapConv"));
  EXPECT_THAT(kernel_for(8), HasSubstr("ConvolutionBackward"));
  set_fast_kernels(false);
  EXPECT_THAT(kernel_for(2), HasSubstr("ConvolutionBackward"));
  set_fast_kernels(true);
}

}  // namespace
}  // namespace trainer::test
