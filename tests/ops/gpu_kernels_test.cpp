#include <torch/csrc/autograd/autograd.h>

#include "device/device.h"
#include "loader/batch.h"
#include "ops/add_norm.h"
#include "ops/batch_norm.h"
#include "ops/linear_gelu.h"
#include "ops/max_pool.h"
#include "ops/squeeze_excite.h"
#include "ops/targets.h"
#include "optim/update_pass.h"

// Our GPU kernels at awkward sizes, against LibTorch in float64 on the CPU.

namespace trainer::test {
namespace {

class GpuKernels : public OnEachDevice {
 protected:
  using Several = std::function<Tensors(const Tensors&)>;

  /// Compares the results and the gradients of the defined operands.
  static testing::AssertionResult matches(const Several& operation, const Several& reference,
                                          const Tensors& operands, at::ScalarType type) {
    Tensors upstream;
    const auto run = [&](bool on_gpu) {
      Tensors own = operands;
      Tensors defined;
      for (at::Tensor& operand : own) {
        if (!operand.defined()) continue;
        operand = (on_gpu ? operand.to(device()) : operand.to(at::kDouble)).requires_grad_();
        defined.push_back(operand);
      }
      Tensors results = [&] {
        const Autocast autocast(device(), type == at::kFloat ? std::nullopt : std::optional(type));
        return (on_gpu ? operation : reference)(own);
      }();
      Tensors given;
      for (size_t i = 0; i < results.size(); ++i) {
        if (on_gpu) upstream.push_back(drawn(results[i].sizes(), type));
        given.push_back(upstream[i].to(results[i].options()));
      }
      std::ranges::copy(torch::autograd::grad(results, defined, given),
                        std::back_inserter(results));
      StateDict named;
      for (const at::Tensor& result : results)
        named.emplace_back(std::to_string(named.size()), result);
      return named;
    };
    const StateDict found = run(true);
    return close(found, run(false), type == at::kFloat ? 1e-5 : 2e-2)
           << ' ' << type << operands[0].sizes();
  }

  static constexpr std::array kTypes{at::kFloat, at::kHalf, at::kBFloat16};
  Rng rng = test_rng(2);
};

TEST_P(GpuKernels, LayerScaleResidualAndLayerNorm) {
  at::manual_seed(0);
  // The last has more rows than the backward pass has blocks for at once.
  for (const auto& [tokens, channels] : {std::pair<int64_t, int64_t>{1, 8},
                                         {7, 96},
                                         {11, 264},
                                         {5, 768},
                                         {3, 1408},
                                         {2, 2048},
                                         {8500, 16}}) {
    for (const at::ScalarType type : kTypes) {
      const bool adds = rng.chance(0.7);
      const at::Tensor scales =
          adds && rng.chance(0.5) ? at::tensor({0.0F, 2.0F, 0.5F}).view({3, 1, 1}) : at::Tensor();
      const bool has_gamma = adds && rng.chance(0.6);
      const std::vector<int64_t> sizes{3, tokens, channels};
      const auto fused = [&](const Tensors& x) {
        const PendingSum input{x[0], x[1], scales.defined() ? scales.to(x[1].options()) : scales,
                               x[4]};
        EXPECT_TRUE(suits_add_norm_kernels(input, x[2]));
        const auto [normalized, sum] = begin_normed_branch(input, x[2], x[3], 1e-3);
        EXPECT_EQ(normalized.scalar_type(), type);
        return Tensors{normalized, sum};
      };
      const auto plain = [&](const Tensors& x) {
        const at::Tensor sum = PendingSum{x[0], x[1], scales, x[4]}.total();
        return Tensors{at::layer_norm(sum, x[2].sizes(), x[2], x[3], 1e-3), sum};
      };
      EXPECT_TRUE(matches(fused, plain,
                          {drawn(sizes, !has_gamma && rng.chance(0.5) ? type : at::kFloat) + 1,
                           adds ? drawn(sizes, type) : at::Tensor(), drawn({channels}),
                           drawn({channels}), has_gamma ? drawn({channels}) : at::Tensor()},
                          type));
    }
  }
}

TEST_P(GpuKernels, GeluWithTheBiasGradient) {
  at::manual_seed(0);
  for (const auto& [rows, channels] :
       {std::pair<int64_t, int64_t>{1, 8}, {301, 24}, {37, 264}, {9, 3072}, {5, 13}}) {
    for (const at::ScalarType type : kTypes) {
      EXPECT_TRUE(
          matches([](const Tensors& x) { return Tensors{linear_gelu(x[0], x[1], x[2])}; },
                  [](const Tensors& x) { return Tensors{at::gelu(at::linear(x[0], x[1], x[2]))}; },
                  {drawn({2, rows, 4}), drawn({channels, 4}), drawn({channels})}, type));
    }
  }
}

TEST_P(GpuKernels, BatchNormOverManyStripsAndChunksAndFromAnUnalignedView) {
  at::manual_seed(0);
  const auto with = [](decltype(&batch_norm_act) kernel) {
    return [kernel](const Tensors& x) {
      const at::Tensor maps = x[0].as_strided(x[3].sizes(), x[3].strides(), 1);
      const NormState state{x[1], x[2], at::zeros_like(x[1]), at::ones_like(x[1])};
      return Tensors{kernel(maps, state, Activation::kNone, x[3])};
    };
  };
  for (const std::vector<int64_t>& sizes :
       {std::vector<int64_t>{3, 264, 5, 3}, {2, 2056, 3, 1}, {5, 256, 75, 69}}) {
    EXPECT_TRUE(matches(with(batch_norm_act), with(batch_norm_act_reference),
                        {drawn({c10::multiply_integers(sizes) + 1}), drawn({sizes[1]}),
                         drawn({sizes[1]}), drawn(sizes)},
                        at::kFloat));
  }
}

TEST_P(GpuKernels, MaxPoolPicksLibTorchsWinnerAmongEqualValuesAndLetsNanThrough) {
  at::manual_seed(0);
  for (int i = 0; i < 24; ++i) {
    const at::ScalarType type = kTypes.at(i % 3);
    const at::Tensor maps = drawn(
        {rng.between(1, 5), 8L * rng.between(1, 9), rng.between(1, 13), rng.between(1, 13)}, type);
    EXPECT_TRUE(matches([](const Tensors& x) { return Tensors{max_pool_3x3_stride_2(x[0])}; },
                        [](const Tensors& x) { return Tensors{at::max_pool2d(x[0], 3, 2, 1)}; },
                        {maps.round()}, type));
  }
  const at::Tensor maps = drawn({1, 8, 6, 6});
  maps[0][2][3][3] = NAN;
  EXPECT_TRUE(max_pool_3x3_stride_2(maps.to(device()))
                  .isnan()
                  .cpu()
                  .equal(at::max_pool2d(maps, 3, 2, 1).isnan()));
}

TEST_P(GpuKernels, SqueezeExciteWithOneAndManyBlocksForASample) {
  at::manual_seed(0);
  const auto fused = [](const Tensors& x) {
    return Tensors{
        squeeze_excite(x[0], [&](const at::Tensor& means) { return (means * x[1]).sigmoid(); })};
  };
  const auto plain = [](const Tensors& x) {
    return Tensors{x[0] * (x[0].mean({2, 3}, /*keepdim=*/true) * x[1]).sigmoid()};
  };
  for (const std::vector<int64_t>& sizes :
       {std::vector<int64_t>{1, 8, 1, 1}, {3, 264, 9, 11}, {2, 24, 31, 29}, {300, 16, 2, 1}}) {
    for (const at::ScalarType type : kTypes)
      EXPECT_TRUE(matches(fused, plain, {drawn(sizes, type), drawn({sizes[1], 1, 1})}, type));
  }
}

TEST_P(GpuKernels, AnUpdateOfMoreParametersThanOneLaunchTakes) {
  at::manual_seed(0);
  Tensors weights{drawn({3, 20001}), drawn({300000}), drawn({7, 3, 3, 3})};
  for (int i = 0; i < 300; ++i) weights.push_back(drawn({rng.between(1, 3), rng.between(1, 40)}));
  for (const bool by_unit : {false, true}) {
    const auto run = [&](const at::TensorOptions& options) {
      Tensors own;
      for (const at::Tensor& weight : weights)
        own.push_back(weight.to(options, false, /*copy=*/true));
      EXPECT_EQ(fits_update_kernel(own), !own[0].is_cpu());
      UpdatePass pass{.weights = own, .gradients = own, .by_unit = by_unit};
      pass.factors = run_update_pass(formula::GradientSquares{}, pass)[0].rsqrt();
      run_update_pass(formula::Rescale{}, pass);
      StateDict results;
      for (const at::Tensor& weight : own)
        results.emplace_back(std::to_string(results.size()), weight);
      return results;
    };
    EXPECT_TRUE(close(run(device()), run(at::kDouble), 1e-5));
  }
}

TEST_P(GpuKernels, UploadingClipsViewsGreyAndEachLayout) {
  at::manual_seed(0);
  for (int i = 0; i < 24; ++i) {
    HostBatch batch;
    batch.views = rng.between(1, 3);
    batch.frames = static_cast<int>(rng.below(3));
    const int64_t lines = int64_t{batch.views} * std::max(batch.frames, 1) * 19;
    batch.pixels = at::randint(256, {3, lines, 17, 3}, at::kByte);
    // As when only half of a batch is kept.
    if (rng.chance(0.5))
      batch.pending_mixes =
          at::tensor({2.0F, 0.25F, 0.0F, 0.0F, 0.0F, 0.0F, 0.0F, 1.0F, 3.0F, 1.0F, 9.0F, 19.0F})
              .view({2, 6});
    batch.erasures = {{1, batch.views - 1, {2, 3, 15, 4}, EraseMode::kConst, 0},
                      {0, 0, {0, 0, 1, 19}, EraseMode::kConst, 0}};
    const Normalization normalization{.grey = rng.chance(0.3)};
    const auto format =
        rng.chance(0.5) ? at::MemoryFormat::Contiguous : at::MemoryFormat::ChannelsLast;
    const at::ScalarType type = kTypes.at(i % 3);
    const at::Tensor found = Uploader(device(), format, normalization, 17)(batch, type).images;
    EXPECT_EQ(found.scalar_type(), type);
    EXPECT_TRUE(batch.frames > 0 || found.is_contiguous(format));
    EXPECT_TRUE(close(found, Uploader(at::kCPU, format, normalization, 17)(batch).images,
                      type == at::kFloat ? 1e-6 : 4e-3))
        << i;
  }
}

TEST_P(GpuKernels, ErasingNoiseIsStandardNormalAndFollowsItsSeed) {
  HostBatch batch;
  batch.pixels = at::zeros({2, 128, 128, 3}, at::kByte);
  for (const int row : {0, 1})
    batch.erasures.push_back({row, 0, {0, 0, 128, 128}, EraseMode::kPixel, 7U + row});
  const at::Tensor noise =
      Uploader(device(), at::MemoryFormat::ChannelsLast, {}, 128)(batch).images.cpu();
  const auto mean = [](const at::Tensor& values) { return values.mean().item<double>(); };
  EXPECT_NEAR(mean(noise), 0, 0.02);
  EXPECT_NEAR(mean(noise.square()), 1, 0.02);
  EXPECT_NEAR(mean(noise.pow(4)), 3, 0.15);
  EXPECT_NEAR(mean(noise[0] * noise[1]), 0, 0.02);
  EXPECT_NEAR(mean(noise * noise.roll(1, 1)), 0, 0.02);
}

INSTANTIATE_ON_A_GPU(GpuKernels);

}  // namespace
}  // namespace trainer::test
