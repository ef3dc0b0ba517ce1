#include <ATen/core/grad_mode.h>

#include "device/device.h"
#include "ops/conv_method.h"
#include "ops/fused_conv.h"
#include "ops/targets.h"

namespace trainer::test {
namespace {

class Convolution : public OnEachTarget {
 protected:
  // With or without a bias, an addend and an activation.
  testing::AssertionResult matches_libtorch(ConvMethod method, at::IntArrayRef input_sizes,
                                            at::IntArrayRef weight_sizes,
                                            const ConvGeometry& geometry) {
    using enum Activation;
    const at::ScalarType type = any_type();
    const auto plain = [&](const Tensors& x) {
      if (weight_sizes.size() == 2) return at::linear(x[0], x[1], x[2]);
      return at::conv2d(x[0], x[1], x[2], geometry.stride, geometry.padding, 1, geometry.groups);
    };
    const double gain = 1 / std::sqrt(c10::multiply_integers(weight_sizes.slice(1)));
    // A view that starts inside its storage, as flat weights do.
    std::vector<int64_t> longer = weight_sizes.vec();
    ++longer[0];
    Tensors operands{drawn(input_sizes, type),
                     (gain * drawn(longer)).to(type).to(at::kFloat).slice(0, 1),
                     rng.chance(0.5) ? drawn(weight_sizes[0]) : at::Tensor(),
                     {}};
    if (rng.chance(0.3))
      operands[3] = drawn(plain({operands[0].to(at::kFloat), operands[1], {}}).sizes(), any_type());
    // Smooth ones, since rounding would put some values across a corner.
    const Activation activation = std::array{kNone, kNone, kGelu, kSilu, kSigmoid}[rng.below(5)];
    const bool rounds = operands[3].defined() && operands[3].scalar_type() != at::kFloat;
    return matches(
               [&](const Tensors& x) {
                 return fused_conv(x[0], x[1], x[2], geometry, {activation, x[3]}, method);
               },
               [&](const Tensors& x) {
                 return activate(x[3].defined() ? plain(x) + x[3] : plain(x), activation);
               },
               operands, tolerance_for(rounds ? at::kBFloat16 : type))
           << ", stride " << geometry.stride << ", padding " << geometry.padding;
  }

  int64_t up_to(int most) { return static_cast<int64_t>(rng.log_uniform(1, most)); }
};

TEST_P(Convolution, LinearLayersOfAnySize) {
  for (int i = 0; i < 80; ++i) {
    const int64_t inputs = up_to(1300);
    ASSERT_TRUE(matches_libtorch(ConvMethod::kPointwise, {up_to(3), up_to(1000), inputs},
                                 {up_to(700), inputs}, {}));
  }
}

TEST_P(Convolution, AnyKernelStridePaddingAndGroups) {
  for (int i = 0; i < 300; ++i) {
    const bool depthwise = i % 3 == 0;
    const int kernel = rng.between(1, 7);
    const int64_t groups = depthwise ? rng.between(1, 50) : (i % 3 == 1 ? 1 : rng.between(2, 8));
    const int64_t inputs = depthwise ? 1 : up_to(80);
    const ConvGeometry geometry{rng.between(1, 4), rng.between(0, kernel / 2), groups};
    const auto side = [&] {
      return std::max<int64_t>(kernel - 2 * geometry.padding, 1) + rng.between(0, 9);
    };
    ASSERT_TRUE(matches_libtorch(depthwise ? ConvMethod::kDepthwise : ConvMethod::kUnfolded,
                                 {rng.between(1, 4), groups * inputs, side(), side()},
                                 {groups * (depthwise ? 1 : up_to(70)), inputs, kernel, kernel},
                                 geometry));
  }
}

TEST_P(Convolution, MapsThatAreCutIntoManyTasks) {
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(matches_libtorch(ConvMethod::kUnfolded, {7, 3, 96, 96}, {8, 3, 7, 7}, {2, 3}));
    EXPECT_TRUE(matches_libtorch(ConvMethod::kUnfolded, {3, 130, 20, 19}, {70, 130, 3, 3}, {1, 1}));
    EXPECT_TRUE(
        matches_libtorch(ConvMethod::kUnfolded, {5, 200, 23, 22}, {210, 100, 3, 3}, {i + 1, 1, 2}));
    EXPECT_TRUE(matches_libtorch(ConvMethod::kUnfolded, {70, 128, 4, 4}, {96, 128, 3, 3}, {1, 1}));
    EXPECT_TRUE(matches_libtorch(ConvMethod::kWinograd, {9, 20, 40, 37}, {24, 20, 3, 3}, {1, 1}));
    EXPECT_TRUE(matches_libtorch(ConvMethod::kWinograd, {2, 530, 6, 5}, {170, 530, 3, 3}, {1, 1}));
    EXPECT_TRUE(
        matches_libtorch(ConvMethod::kDepthwise, {2, 72, 90, 75}, {72, 1, 5, 5}, {i + 1, 2, 72}));
  }
}

TEST_P(Convolution, DepthwiseMapsThatAreSharedOutByChannelOrFetchedAhead) {
  for (const int kernel : {3, 5, 7}) {
    const int64_t channels = rng.between(130, 300);
    EXPECT_TRUE(matches_libtorch(ConvMethod::kDepthwise, {1, channels, 9, 8},
                                 {channels, 1, kernel, kernel}, {1, kernel / 2, channels}));
  }
  EXPECT_TRUE(
      matches_libtorch(ConvMethod::kDepthwise, {2, 40, 120, 113}, {40, 1, 3, 3}, {2, 1, 40}));
}

TEST_P(Convolution, SmallMapsWhoseTapsAreMostlyPadding) {
  for (int i = 0; i < 60; ++i) {
    const int kernel = 2 * rng.between(0, 3) + 1;
    const int64_t channels = up_to(150);
    ASSERT_TRUE(matches_libtorch(
        ConvMethod::kSmallMap, {up_to(100), channels, rng.between(1, 3), rng.between(1, 3)},
        {up_to(100), channels, kernel, kernel}, {rng.between(1, 3), kernel / 2}));
  }
}

TEST_P(Convolution, Winograd) {
  for (int i = 0; i < 60; ++i) {
    const int channels = rng.between(1, 50);
    ASSERT_TRUE(
        matches_libtorch(ConvMethod::kWinograd,
                         {rng.between(1, 12), channels, rng.between(1, 30), rng.between(1, 30)},
                         {rng.between(1, 80), channels, 3, 3}, {1, 1}));
  }
}

TEST_P(Convolution, AddsTheGradientOfAShortcutFromItsInput) {
  for (const ConvMethod method :
       {ConvMethod::kUnfolded, ConvMethod::kWinograd, ConvMethod::kDepthwise}) {
    for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
      const ConvGeometry geometry{1, 1, method == ConvMethod::kDepthwise ? 21 : 1};
      const auto ours = [&](const Tensors& x) {
        at::Tensor shortcut = x[0];
        const at::Tensor output = fused_conv(x[0], x[1], {}, geometry, {}, method, &shortcut);
        EXPECT_FALSE(shortcut.is_same(x[0]));
        return at::stack({output, shortcut});
      };
      const auto theirs = [&](const Tensors& x) {
        return at::stack({at::conv2d(x[0], x[1], {}, 1, 1, 1, geometry.groups), x[0]});
      };
      EXPECT_TRUE(matches(ours, theirs,
                          {drawn({3, 21, 9, 6}, type), drawn({21, 21 / geometry.groups, 3, 3}) / 8},
                          tolerance_for(type)));
    }
  }
}

// AMX multiplies floats by their parts, of which none that matters may be left out.
TEST_P(Convolution, ProductsOfFloatsKeepAllTheirDigits) {
  const auto spread = [](at::IntArrayRef sizes) {
    return at::randn(sizes) * (4 * at::randn(sizes)).exp();
  };
  const at::Tensor input = spread({300, 200});
  const at::Tensor factors = spread({200});
  const at::Tensor exact = input.to(at::kDouble) * factors;
  const at::Tensor error = (trainer::linear(input, factors.diag(), {}) - exact) / exact;
  EXPECT_LT(error.abs().max().item<double>(), 4 * std::numeric_limits<float>::epsilon());
  input[0][0] = NAN;
  input[1][0] = INFINITY;
  EXPECT_EQ(
      trainer::linear(input, at::ones({100, 200}), {}).isfinite().logical_not().sum().item<int>(),
      200);
}

// An identity matrix hands exact values to each activation, its corners among them.
TEST_P(Convolution, EveryActivationIsLibTorchsAndLetsNanThrough) {
  using enum Activation;
  const at::Tensor values =
      at::cat({at::arange(-400, 400) / 32, at::tensor({-1e4F, -90.F, 90.F, 1e4F})});
  for (const Activation activation :
       {kRelu, kRelu6, kSilu, kHardSwish, kGelu, kSigmoid, kHardSigmoid}) {
    const auto ours = [&](const Tensors& x) {
      return fused_conv(x[0], at::eye(4), {}, {}, {activation});
    };
    const auto theirs = [&](const Tensors& x) { return activate(x[0].clone(), activation); };
    EXPECT_TRUE(matches(ours, theirs, {values.slice(0, 0, 800).view({-1, 4})}, 1e-6))
        << static_cast<int>(activation);
    EXPECT_TRUE(matches(ours, theirs, {values.slice(0, 800).view({-1, 4})}, 1e-6));
    EXPECT_TRUE(ours({at::full({1, 4}, NAN)}).isnan().all().item<bool>());
  }
}

TEST_P(Convolution, ShortenedActivationsErrLessThanBFloat16Does) {
  const at::Tensor values =
      at::cat({at::arange(-400, 400) / 32, at::tensor({-1e4F, -90.F, 90.F, 1e4F})})
          .to(at::kBFloat16)
          .view({-1, 4});
  for (const Activation activation : {Activation::kSilu, Activation::kGelu}) {
    const auto ours = [&](const at::Tensor& x) {
      return fused_conv(x, at::eye(4), {}, {}, {activation});
    };
    EXPECT_TRUE(ours(values)
                    .to(at::kDouble)
                    .allclose(activate(values.to(at::kDouble), activation),
                              /*rtol=*/1.2 / 256, /*atol=*/4e-5));
    EXPECT_TRUE(ours(at::full({1, 4}, NAN, at::kBFloat16)).isnan().all().item<bool>());
  }
}

TEST_P(Convolution, Float16AutocastRoundsAsLibTorchDoes) {
  const Tensors operands{drawn({2, 16, 9, 7}).requires_grad_(),
                         drawn({24, 16, 3, 3}).requires_grad_(), drawn(24).requires_grad_()};
  const auto [ours, theirs] = [&] {
    const Autocast autocast(at::kCPU, at::kHalf);
    return std::pair{conv2d(operands[0], operands[1], operands[2], {1, 1}),
                     at::conv2d(operands[0], operands[1], operands[2], 1, 1)};
  }();
  EXPECT_EQ(ours.scalar_type(), at::kHalf);
  EXPECT_TRUE(close(ours, theirs, 2e-3));
  const at::Tensor upstream = drawn(ours.sizes(), at::kHalf);
  const Tensors found = torch::autograd::grad({ours}, operands, {upstream});
  const Tensors expected = torch::autograd::grad({theirs}, operands, {upstream});
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_TRUE(close(found[i], expected[i], 4e-3)) << i;
    EXPECT_TRUE(found[i].equal(found[i].to(at::kHalf).to(at::kFloat))) << i;
  }
}

TEST_P(Convolution, APackedWeightIsAskedForOnceAndGivesTheSameBits) {
  const at::NoGradGuard no_grad;
  for (int i = 0; i < 40; ++i) {
    const int64_t channels = int64_t{4} * rng.between(1, 40);
    const int64_t groups = std::array<int64_t, 4>{1, 1, channels / 4, channels}[i % 4];
    const int kernel = rng.chance(0.7) ? 3 : 1;
    const ConvGeometry geometry{rng.chance(0.7) ? 1 : 2, kernel / 2, groups};
    const at::Tensor weight = drawn({channels, channels / groups, kernel, kernel});
    const at::Tensor bias = drawn(channels);
    const at::Tensor input = drawn({up_to(9), channels, up_to(30), up_to(30)}, any_type());
    const at::Tensor expected = fused_conv(input, weight, bias, geometry, {Activation::kRelu},
                                           choose_packed_conv_method(input, weight, geometry));
    PackedConv packed;
    int asked = 0;
    const auto source = [&] {
      ++asked;
      return std::pair(weight, bias);
    };
    for (int call = 0; call < 2; ++call)
      ASSERT_TRUE(close(packed(input, weight, source, geometry, {Activation::kRelu}), expected, 0))
          << i;
    EXPECT_EQ(asked, 1);
  }
}

TEST_P(Convolution, PicksAMethodByShapeAndTypeUnlessSwitchedOff) {
  const auto method = [](int side, int kernel, ConvGeometry geometry,
                         at::ScalarType type = at::kFloat) {
    return choose_conv_method(drawn({8, 128, side, side}, type),
                              drawn({128, 128 / geometry.groups, kernel, kernel}), geometry);
  };
  using enum ConvMethod;
  EXPECT_EQ(method(2, 3, {1, 1}), kSmallMap);
  EXPECT_EQ(method(28, 3, {1, 1}), kWinograd);
  EXPECT_EQ(method(28, 3, {1, 1}, at::kBFloat16) == kUnfolded, simd::target().has_amx);
  EXPECT_EQ(method(8, 3, {2, 1}), kUnfolded);
  EXPECT_EQ(method(8, 3, {1, 1, 2}), kUnfolded);
  EXPECT_EQ(method(8, 3, {1, 1, 4}), kLibTorch);
  EXPECT_EQ(method(8, 3, {1, 1, 4}, at::kBFloat16), kUnfolded);
  EXPECT_EQ(method(8, 1, {}), kPointwise);
  EXPECT_EQ(method(8, 5, {1, 2, 128}), kDepthwise);
  EXPECT_EQ(method(12, 9, {1, 4}), kLibTorch);
  EXPECT_EQ(method(8, 1, {}, at::kHalf), kLibTorch);
  set_fast_kernels(false);
  EXPECT_EQ(method(2, 3, {1, 1}), kLibTorch);
  EXPECT_EQ(method(8, 5, {1, 2, 128}), kLibTorch);
  set_fast_kernels(true);
}

INSTANTIATE_ON_EACH_TARGET(Convolution);

}  // namespace
}  // namespace trainer::test
