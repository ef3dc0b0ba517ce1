#include "models/layers/fusion.h"

#include "device/device.h"
#include "ops/fast_kernels.h"
#include "support/support.h"
#include "trainer/models/registry.h"

namespace trainer::test {
namespace {

// The logits of inference and of training, and all gradients in a row.
StateDict passes_of(Classifier& model, const at::Tensor& images,
                    std::optional<at::ScalarType> amp) {
  const auto forward = [&] {
    const Autocast autocast(at::kCPU, amp);
    return model.forward(images).to(at::kDouble);
  };
  StateDict results;
  {
    const at::NoGradGuard no_grad;
    const InferenceWeights packed(model);
    model.eval();
    results.emplace_back("inference", forward());
  }
  model.train();
  seed_device(at::kCPU, 1);
  const at::Tensor logits = forward();
  logits.square().mean().backward();
  std::vector<at::Tensor> gradients;
  for (const auto& [name, parameter] : model.trainable())
    gradients.push_back(parameter.grad().flatten());
  results.emplace_back("logits", logits.detach());
  results.emplace_back("gradients", at::cat(gradients));
  return results;
}

class WholeModel : public testing::TestWithParam<std::string> {
 protected:
  static StateDict run(bool fast, at::ScalarType type) {
    const auto model = find_model(GetParam()).build({.num_classes = 7, .input = {64, 64}});
    model->initialize(1);
    model->place(at::kCPU, at::MemoryFormat::ChannelsLast);
    at::manual_seed(0);
    const at::ScalarType stored = type == at::kDouble ? type : at::kFloat;
    for (const auto& [name, tensor] : model->state_dict()) {
      if (!tensor.is_floating_point()) continue;
      // No scale stays 0 and no statistic neutral, either of which would hide a fault.
      if (tensor.dim() == 1) tensor.detach().add_(0.1 * at::rand_like(tensor));
      tensor.set_data(tensor.to(stored));
    }
    const at::Tensor images =
        at::randn({6, 3, 64, 64}).to(stored, false, false, at::MemoryFormat::ChannelsLast);
    set_fast_kernels(fast);
    StateDict results =
        passes_of(*model, images, type == stored ? std::nullopt : std::optional(type));
    set_fast_kernels(true);
    return results;
  }
};

// Rounding puts some values across ReLU's corner, so the measure is LibTorch's own error.
TEST_P(WholeModel, IsAsCloseToFloat64AsWithLibTorchsKernels) {
  const StateDict exact = run(/*fast=*/false, at::kDouble);
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    const StateDict ours = run(/*fast=*/true, type);
    const StateDict plain = run(/*fast=*/false, type);
    for (size_t i = 0; i < exact.size(); ++i) {
      const auto error = [&](const StateDict& results) {
        return ((results[i].second - exact[i].second).norm() / exact[i].second.norm())
            .item<double>();
      };
      const double corners = exact[i].first == "gradients" ? 1e-2 : 1e-5;
      EXPECT_LT(error(ours), 2 * error(plain) + corners) << type << ' ' << exact[i].first;
    }
  }
}

struct DoubledConv : Conv2d {
  DoubledConv() : Conv2d(3, 8) {}
  at::Tensor forward(const at::Tensor& input) override { return 2 * Conv2d::forward(input); }
};

struct OwnModel : Classifier {
  explicit OwnModel(double factor) : input_factor(factor), conv(append<DoubledConv>()) {
    append<Lambda>([](const at::Tensor& maps) { return maps.mean({2, 3}); });
    append<Linear>(8, 2);
    initialize(0);
    check_features({3, 4, 4});
  }
  at::Tensor forward(const at::Tensor& input) override {
    return Sequential::forward(input * input_factor);
  }

  double input_factor;
  Conv2d& conv;
};

TEST(OwnLayers, ASubclassWithItsOwnForwardIsNeverBypassed) {
  OwnModel model(1);
  const at::Tensor images = at::randn({2, 3, 4, 4}).contiguous(at::MemoryFormat::ChannelsLast);
  EXPECT_TRUE(close(model.forward_features(images),
                    2 * at::conv2d(images, model.conv.weight()).mean({2, 3}), 1e-5));
  EXPECT_THAT(refusal([&] { OwnModel(3).forward_features(images); }),
              HasSubstr("a forward() of its own"));
}

INSTANTIATE_TEST_SUITE_P(, WholeModel,
                         testing::Values("resnet18", "seresnext26d_32x4d", "cotnet50",
                                         "efficientnet_b0_dq", "tf_efficientnet_b0",
                                         "mobilenetv3_small_075", "zennet", "convnext_atto",
                                         "vit_tiny_patch16_224", "swin_tiny_patch4_window7_224"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace trainer::test
