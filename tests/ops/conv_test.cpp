#include "trainer/ops/conv.h"

#include <ATen/Parallel.h>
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
    const at::Tensor output = conv2d(input, weight, {}, geometry, ConvMethod::kSmallMap);
    ASSERT_TRUE(close(output, expected, 1e-12)) << i;

    const at::Tensor upstream = at::randn_like(expected);
    const auto ours = torch::autograd::grad({output}, {input, weight}, {upstream});
    const auto theirs = torch::autograd::grad({expected}, {input, weight}, {upstream});
    ASSERT_TRUE(close(ours[0], theirs[0], 1e-12)) << i;
    ASSERT_TRUE(close(ours[1], theirs[1], 1e-12)) << i;
  }
}

// Against float64, with any of the three gradients left out.
testing::AssertionResult matches_libtorch(ConvMethod method, at::IntArrayRef input_sizes,
                                          at::IntArrayRef weight_sizes,
                                          const ConvGeometry& geometry, Rng& rng) {
  std::vector<at::Tensor> ours{at::randn(input_sizes), at::randn(weight_sizes)};
  if (rng.chance(0.5)) ours.push_back(at::randn(weight_sizes[0]));
  std::vector<at::Tensor> theirs;
  const int64_t frozen = rng.below(8);
  theirs.reserve(ours.size());
  for (int64_t i = 0; i < std::ssize(ours); ++i)
    theirs.push_back(ours[i].requires_grad_(i != frozen).detach().to(at::kDouble).requires_grad_());
  ours.resize(3);
  theirs.resize(3);
  const at::Tensor output = conv2d(ours[0], ours[1], ours[2], geometry, method);
  const at::Tensor expected =
      conv2d(theirs[0], theirs[1], theirs[2], geometry, ConvMethod::kLibTorch);
  const at::Tensor upstream = at::randn(expected.sizes());
  output.backward(upstream);
  expected.backward(upstream.to(at::kDouble));
  testing::AssertionResult result = close(output, expected, 1e-5, 1e-5);
  for (size_t i = 0; result && i < 3; ++i) {
    if (ours[i].defined() && ours[i].requires_grad())
      result = close(ours[i].grad(), theirs[i].grad(), 1e-5, 1e-5);
  }
  return result << " for " << input_sizes << " and " << weight_sizes << ", stride "
                << geometry.stride << ", padding " << geometry.padding;
}

class SimdConv : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_simd_kernels()) GTEST_SKIP() << "no AVX2";
    at::manual_seed(0);
  }
  Rng rng = test_rng(1);
};

TEST_F(SimdConv, ProductsOfAnySizeMatchLibTorchOnAnyNumberOfThreads) {
  const int threads = at::get_num_threads();
  for (int i = 0; i < 150; ++i) {
    at::set_num_threads(rng.between(1, 5));
    const auto side = [&](int most) { return static_cast<int64_t>(rng.log_uniform(1, most)); };
    const int64_t inputs = side(700);
    ASSERT_TRUE(matches_libtorch(ConvMethod::kPointwise, {1, inputs, side(6000), 1},
                                 {side(700), inputs, 1, 1}, {}, rng));
  }
  at::set_num_threads(threads);
}

TEST_F(SimdConv, UnfoldedAndDepthwiseMatchLibTorch) {
  for (int i = 0; i < 300; ++i) {
    const bool depthwise = i % 2 == 0;
    const int kernel = rng.between(1, 7);
    const int channels = depthwise ? 8 * rng.between(1, 6) : rng.between(1, 20);
    const ConvGeometry geometry{rng.between(1, 4), rng.between(0, kernel / 2),
                                depthwise ? channels : 1};
    const auto side = [&] {
      return kernel - 2 * geometry.padding + rng.between(kernel % 2 == 0 ? 1 : 0, 9);
    };
    ASSERT_TRUE(matches_libtorch(
        depthwise ? ConvMethod::kDepthwise : ConvMethod::kUnfolded,
        {rng.between(1, 4), channels, side(), side()},
        {depthwise ? channels : rng.between(1, 30), channels / geometry.groups, kernel, kernel},
        geometry, rng));
  }
  // Patches that are unfolded a few samples at a time.
  EXPECT_TRUE(matches_libtorch(ConvMethod::kUnfolded, {7, 3, 96, 96}, {8, 3, 7, 7}, {2, 3}, rng));
}

TEST_F(SimdConv, WinogradMatchesLibTorch) {
  for (int i = 0; i < 60; ++i) {
    const int channels = 8 * rng.between(1, 6);
    ASSERT_TRUE(
        matches_libtorch(ConvMethod::kWinograd,
                         {rng.between(1, 12), channels, rng.between(1, 30), rng.between(1, 30)},
                         {int64_t{8} * rng.between(1, 6), channels, 3, 3}, {1, 1}, rng));
  }
}

TEST(Conv, PicksAMethodByShapeUnlessSwitchedOff) {
  const auto method = [](int side, int kernel, ConvGeometry geometry) {
    const auto maps = [](at::IntArrayRef sizes) {
      return at::ones(sizes).contiguous(at::MemoryFormat::ChannelsLast);
    };
    return choose_conv_method(maps({8, 32, side, side}),
                              maps({32, 32 / geometry.groups, kernel, kernel}), geometry);
  };
  using enum ConvMethod;
  EXPECT_EQ(method(2, 3, {1, 1}), kSmallMap);
  EXPECT_EQ(method(8, 3, {1, 1}), has_simd_products() ? kWinograd : kLibTorch);
  EXPECT_EQ(method(8, 3, {2, 1}), has_simd_products() ? kUnfolded : kLibTorch);
  EXPECT_EQ(method(8, 1, {}), has_simd_products() ? kPointwise : kLibTorch);
  EXPECT_EQ(method(8, 5, {1, 2, 32}), has_simd_kernels() ? kDepthwise : kLibTorch);
  EXPECT_EQ(method(8, 3, {1, 1, 4}), kLibTorch);
  set_fast_kernels(false);
  EXPECT_EQ(method(2, 3, {1, 1}), kLibTorch);
  EXPECT_EQ(method(8, 5, {1, 2, 32}), kLibTorch);
  set_fast_kernels(true);
}

}  // namespace
}  // namespace trainer::test
